// Keeps a run alive when the thread with the turn sleeps in a call that we do not model, or spins with no
// scheduling point. One parked thread does the watching, so the target gains no thread of ours.
#pragma once

#include "runtime/sched/sched.h"

#define WATCHDOG_PERIOD (4 * MILLISECOND)

// With the scheduler's lock, at a switch or when nobody watches.
void watchdog_appoint(struct thread *from, struct thread *to);
// By a parked thread, after a period without an order.
void watchdog_look(struct thread *self);
// Ticks the caller by its processor time, so that timers fire even in a loop with no scheduling point.
void watchdog_tick_self(void);
