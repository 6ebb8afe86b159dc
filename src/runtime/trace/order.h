// Which accesses had to come before which, by vector clocks. Starting, joining and waking a thread order
// them. Handing over a lock does not, since the threads could have taken it the other way round.
#pragma once

#include "runtime/trace/access.h"

bool order_start(void);
// For an access that the thread makes now.
uint32_t order_clock(uint32_t thread);
// Whether `thread` could not have come this far before that access was made.
bool order_is_fixed(const struct access *earlier, uint32_t thread);
