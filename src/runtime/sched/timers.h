// The target's interval timers, in virtual time.
#pragma once

#include "runtime/sched/sched.h"

enum { TIMER_COUNT = 3 }; // ITIMER_REAL, ITIMER_VIRTUAL and ITIMER_PROF

// In nanoseconds. The timer is off if `first` is 0.
struct interval_timer {
    int64_t first, interval;
};
struct interval_timer timer_get(unsigned which);
void timer_set(unsigned which, struct interval_timer setting);

// These three need the scheduler's lock.
int64_t timers_next(void);
// NEVER unless the alarm was set for a second or more.
int64_t timers_next_long(void);
void timers_fire(void);
// Virtual time stands still while the only thread sleeps in a call that we do not model, so a real timer
// backs the alarm up. True if the signal is from that timer, and the target is not to see it.
bool timers_is_idle_backup(const siginfo_t *info, const ucontext_t *context);
