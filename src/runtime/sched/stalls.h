// Delays that explain no failure, since the target meets them anyway. Both need the scheduler's lock.
#pragma once

#include "runtime/sched/sched.h"

// The waiter's time is up. Returns whether it also times out there with nothing injected, as a poller does.
bool stalls_note_timeout(const struct thread *waiter);
// The clock is about to be put forward to `deadline`, for `waiter` or else for a timer. Returns whether any
// system delays a thread for so long, and the wait is one that is meant to run out.
bool stalls_note_hurry(const struct thread *waiter, int64_t deadline);
