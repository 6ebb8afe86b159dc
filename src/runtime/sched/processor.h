// Only one thread of a run executes at a time, and handing the turn to a thread on the same processor is
// several times cheaper than waking another processor. The target still sees the processors that it was
// given.
#pragma once

#include <sched.h>

// Before a fork: keeps the driver, and so its next run, where it is. Now and then it may move again.
void processor_claim(void);
void processor_release(void);
// The processors that the target is to see, or NULL if those are the real ones.
const cpu_set_t *processors_given(void);
