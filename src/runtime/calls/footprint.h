// The footprint of a call: what it did to memory that another call could reach, and where it can be stopped.
#pragma once

#include "runtime/sched/sched.h"

// The thread's call begins at its present step.
void footprint_begin(const struct thread *self);
