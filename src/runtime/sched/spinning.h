// A thread that keeps the turn and reaches no scheduling point either computes or spins. The watchdog ticks
// it, and the tick's handler tells the two apart by sampling the thread's state.
#pragma once

#include "runtime/sched/sched.h"

// Whether the thread is blocked in a spin, and has seen all that the other threads have done.
bool spinning_is_in_vain(const struct thread *thread);
