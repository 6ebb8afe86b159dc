// Call paths name a point in the code in focus the same way in every test and process. Sites do not: they
// hold addresses and the Python caller, and two calls from one native function can share a site.
#pragma once

#include "runtime/sched/sched.h"

// Of the thread's present point, which is in focus. 0 if the run does not need it, since unwinding is slow.
uint32_t call_path_here(const struct thread *self);
