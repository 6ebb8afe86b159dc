// Calls that a signal handler must not make. Only signals that can interrupt anything count: those of the
// lever and of timers, and not one that the target raises itself.
#pragma once

#include "runtime/sched/sched.h"

// The thread, which may be NULL, calls a function that is not async-signal-safe.
void signal_safety_check(struct thread *self, const char *function);
