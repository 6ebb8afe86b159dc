// A fork that keeps every thread. Libraries start pools at import, and an ordinary fork would lose them.
// Parked threads hold nothing but their stacks and thread-local storage, which the fork copies. So the child
// starts a new kernel thread on each copy when it is first needed. No atfork handler runs, and a run sees the
// very state that a new process would have.
#pragma once

#include "runtime/sched/sched.h"

// Called once, on the main thread.
void snapshot_init(void);
// A sanitizer keeps books on each thread and must see each fork, so under one only a lone thread can be
// copied.
bool snapshot_has_sanitizer(void);
// A quick test for what stands in the way of a snapshot for a moment, such as a lock that some thread holds.
bool snapshot_is_hindered(void);
// Has every other thread save its registers and wait. False, with none waiting, if some thread cannot be
// copied.
bool snapshot_prepare(struct thread *self);
// Lets those threads go on.
void snapshot_release(void);

// After snapshot_prepare(), on the main thread: like fork().
pid_t snapshot_fork(struct thread *self);
// After snapshot_prepare(), on any thread: forks a sibling of this process, which calls `hold` with all
// signals blocked, and returns its id or a negative number. Returns again, with 0, in each snapshot_restore()
// of the sibling.
pid_t snapshot_branch(struct thread *self, void (*hold)(void));
// From `hold`: forks one more sibling, which calls `first` and then runs every thread on from the snapshot.
pid_t snapshot_restore(void (*first)(void));
// A fork of the caller alone, with no atfork handlers.
pid_t snapshot_bare_fork(void);

// By a parked thread, on ORDER_FREEZE.
void snapshot_freeze(struct thread *self);
// Starts a kernel thread on a copy.
void snapshot_revive(struct thread *thread);
// Waits until the kernel is done with the thread that has just finished, so that its stack is reused on every
// run or on none.
void snapshot_await_leaver(void);
