// With many Python threads, nearly all that a run does is to start and end them, each in the same way. A
// stretch from a site that has often led only to such code need not be traced again.
#pragma once

#include "runtime/trace/trace.h"

// For the stretch that the thread begins. `is_new_step`: it is the first since its latest point.
bool routine_follows(const struct thread *self, bool is_new_step);
// The thread has been seen in other code.
void routine_left(const struct thread *self);
