// Fatal signals. Our handler stays installed whatever the target asks for, and calls the target's first: a
// fault that the target recovers from is no failure. Safe in a signal handler.
#pragma once

#include "runtime/base.h"

struct fault {
    int number;
    siginfo_t *info;
    ucontext_t *context;
};

void crash_on_signal(int number, siginfo_t *info, void *context);
