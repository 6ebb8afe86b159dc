// The driver's children: its present run, its checkpoints, and what runs have orphaned.
#pragma once

#include "runtime/base/base.h"

// Makes the caller the parent of what its runs orphan. False if it already has children, which must then be
// left alone.
bool children_adopt_orphans(void);
// Waits for the run to end, ends all that it started, and stores how it ended in the result. A run that takes
// more than `patience` is ended too.
void children_await_run(pid_t run, int64_t patience);
// Ends the present run and all that it started. Safe in a signal handler.
void children_end_run(void);
