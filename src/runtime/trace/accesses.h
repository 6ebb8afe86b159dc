// Turns a thread's log into accesses for the history. trace.h declares the rest of it.
#pragma once

#include "runtime/trace/trace.h"

bool accesses_start(void);
// Returns whether the stretch is to be logged: it `is_wanted`, and the trace can take more.
bool accesses_begin_stretch(struct thread *self, bool is_wanted);
