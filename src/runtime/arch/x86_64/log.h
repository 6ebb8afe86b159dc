// Each thread's log of accesses, which translated code writes. A trace runs the target from a code cache, at
// a small fraction of the cost of single steps.
#pragma once

#include "runtime/trace/trace.h"

void trace_begin(void);
// False if the system refuses the memory.
bool cache_start(void);

// In gate.S. cache_enter() returns into the cache, and cache_leave() out of it. cache_gate calls
// cache_on_gate with all registers saved.
void cache_enter(void);
void cache_leave(void);
void cache_gate(void);
void cache_log(void);
// Hands the calling thread's log to the trace.
void log_drain(void);
// The same as the thread enters the runtime. It runs natively, also when called from the cache.
void log_end_stretch(void);
