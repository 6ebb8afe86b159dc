// Whether the running thread has the process to itself, deep in a long run.
#pragma once

#include "runtime/sched/sched.h"

// If so, no other thread can run until this one wakes it, and a chance to switch would only cost time. Early
// in a run the chances are given anyway: then a thread's steps do not depend on the others, and a tape that
// is edited keeps its meaning.
bool solitude_is_certain(void);
