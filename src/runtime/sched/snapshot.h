// A fork that keeps every thread. Libraries start pools at import, and an ordinary fork would lose them.
// Parked threads hold nothing but their stacks and thread-local storage, which the fork copies; so the child
// starts a new kernel thread on each copy when it is first needed. No atfork handler runs, and a run sees the
// very state that a new process would have.
#pragma once

#include "runtime/sched/sched.h"

// Learns where libc keeps a thread's id. Called once, on the main thread.
void snapshot_init(void);
// Has every other thread save its place. False if some thread cannot be copied.
bool snapshot_prepare(struct thread *self);
// Like fork().
pid_t snapshot_fork(struct thread *self);
// A fork of the caller alone, with no atfork handlers.
pid_t snapshot_bare_fork(void);

void snapshot_freeze(struct thread *self);
void snapshot_revive(struct thread *thread);
// Waits until the kernel is done with the thread that has just finished, so that its stack is reused on every
// run or on none.
void snapshot_await_leaver(void);
