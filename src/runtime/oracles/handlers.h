// Calls that a signal handler must not make. Only signals that can interrupt anything count: those of the
// lever and of timers, and not one that the target raises itself.
#pragma once

#include "runtime/sched/sched.h"

void handlers_report(struct thread *self, const char *function);

static inline void handlers_forbid(struct thread *self, const char *function) {
    if (self && self->handler_signal)
        handlers_report(self, function);
}
