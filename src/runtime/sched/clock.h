// Virtual time as the target sees it.
#pragma once

#include "runtime/base.h"

#include <time.h>

// The virtual time at which `clock` reads `until`; NEVER for NULL.
int64_t clock_deadline(clockid_t clock, const struct timespec *until);
// The virtual time after `span`; NEVER for NULL.
int64_t clock_deadline_after(const struct timespec *span);
// What is left until the deadline.
struct timespec clock_remaining(int64_t deadline);
static inline bool clock_is_valid(const struct timespec *time) {
    return !time || (time->tv_nsec >= 0 && time->tv_nsec < SECOND);
}

// How long it is until a date on one of the target's clocks, whichever that is. Never zero.
struct timespec clock_span_until(struct timespec until);

// From here on the clocks run at the real pace, from where they stand.
void clock_detach(void);
// A time that the target worked out from its clocks, as the kernel must be given it.
#define REAL_TIME(clock, until) clock_to_real(clock, until, &(struct timespec){0})
const struct timespec *clock_to_real(clockid_t clock, const struct timespec *until, struct timespec *space);
