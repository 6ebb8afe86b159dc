// Stopping a thread at any instruction of a stock binary, and finding the instructions that are worth it.
//
// A choice with a place puts a one-byte illegal instruction there; the run is otherwise native. A trace runs
// the target from a code cache, with each memory access logged, at a small fraction of the cost of single
// steps. A trace only suggests places. No finding rests on translated code.
//
// Visits to a place count from the moment that a second thread could first run, or for a signal from the
// start.
#pragma once

#include "runtime/sched/sched.h"

extern bool trace_is_on, preempt_awaits_module;

bool preempt_is_supported(void);
void preempt_begin_run(void);
void preempt_begin_concurrency(void);
void preempt_look_for_modules(void);
// Takes every breakpoint out.
void preempt_forget(void);
// From the SIGILL handler. False if the signal is the target's own.
bool preempt_on_trap(ucontext_t *context);
// If the context is in our copy of an instruction, moves it to the original.
void preempt_restore_pc(ucontext_t *context);

// Files the accesses logged so far under the thread's present locks.
void trace_flush(struct thread *self);
// On leaving the runtime: drops what it logged meanwhile, and moves the thread into the code cache if need
// be.
void trace_resume(struct thread *self);
// What `earlier` has done so far cannot be overtaken by what `later` does next.
void trace_order(const struct thread *earlier, const struct thread *later);
// The block is being freed, which conflicts with every access to it.
void trace_note_write(const void *start, size_t size);
// The memory has a new owner, so what was done to it before conflicts with nothing.
void trace_note_fresh(const void *start, size_t size);
// Publishes the conflicts.
void trace_finish(void);
