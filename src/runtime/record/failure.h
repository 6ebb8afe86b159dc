// Ending a run that has failed: records the kind and every thread's stacks, then exits.
// Safe in a signal handler: no locks, no allocation, no stdio.
#pragma once

#include "runtime/sched/sched.h"

// Fills in the caller's Python frames.
DECLARE_HOOK(capture_python_stack, void, (struct raw_stack * stack));
// The run is failing, and the hook may add to its record. `own` is the caller's stack, or NULL.
DECLARE_HOOK(on_failure, void, (const struct raw_stack *own));
// The record is whole. A libFuzzer harness reports it from here.
DECLARE_HOOK(on_failure_recorded, void, (void));

__attribute__((format(printf, 2, 3))) _Noreturn void failure_here(enum kind kind, const char *format, ...);
// The same from a signal's handler, at the interrupted code.
__attribute__((format(printf, 3, 4))) _Noreturn void failure_at(const ucontext_t *context, enum kind kind,
                                                                const char *format, ...);
// For a hang, in which no one thread is at fault.
_Noreturn void failure_of_all(enum kind kind, const char *message);

// The caller's stacks, into the run's result or into `stack`.
void failure_record_stack(enum stack_role role, unsigned index);
void failure_capture(struct raw_stack *stack, const ucontext_t *context);
// A new, empty stack of the result. Past the limit it is a scratch one.
struct raw_stack *failure_new_stack(enum stack_role role);
// Before a failure: names the code at fault, when it has already returned.
void failure_blame(uintptr_t code);
