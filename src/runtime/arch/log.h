// Each thread's log of accesses, which translated code writes. A trace runs the target from a code cache, at
// a small fraction of the cost of single steps.
#pragma once

#include "runtime/trace/trace.h"

void trace_begin(void);
// Hands the calling thread's log to the trace.
void log_drain(void);
// The same as the thread enters the runtime. It runs natively, also when called from the cache.
void log_end_stretch(void);
