// Which of a run's scheduling points go into its record. A short run keeps them all. A long one is taken
// window by window, each as long as all before it, and keeps the first visits to each site in each window. So
// the record stays small, and no part of the run is left out.
#pragma once

#include "runtime/sched/sched.h"

void thinning_begin_run(void);
// For the thread's present point. `callers` tells apart the ways to its site.
bool thinning_keeps(const struct thread *self, bool is_concurrent, uint32_t callers);
// Whether there is still room for the points that led up to one that is kept.
bool thinning_has_spare_room(void);
