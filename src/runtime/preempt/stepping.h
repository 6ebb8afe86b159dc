// In a libFuzzer harness, a signal or a change of rank may come `other` instructions after its step. That
// reaches code with no points, such as assembly, and needs no breakpoint: the processor traps after each
// instruction until then. A choice is dropped if the thread reaches another point or a system call first.
#pragma once

#include "runtime/sched/sched.h"

// True if the choice will be played later.
bool stepping_postpone(struct thread *self, const struct choice *choice);
// For SIGTRAP's handler. True if the trap was ours.
bool stepping_on_trap(const siginfo_t *info, ucontext_t *context);
