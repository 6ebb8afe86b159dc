// Virtual time as the target sees it.
#pragma once

#include "runtime/base/base.h"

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

// What the wall clock shows, in nanoseconds.
int64_t clock_wall_time(void);

// Returns true if this reading of a clock is not the user's, and so is not timing a computation.
struct thread;
DECLARE_HOOK(excuse_clock_reading, bool, (const struct thread *self, uintptr_t caller));
// Large blocks are a sign of work that takes time.
void clock_note_allocation(size_t size);

bool clock_is_processor_time(clockid_t clock);
// As clock_gettime(), for any thread.
int clock_read(clockid_t clock, struct timespec *now, uintptr_t caller);
// For a scheduled thread. Returns 0, or EINTR with the rest of the time in `left`, which may be NULL.
int clock_sleep_until(int64_t deadline, struct timespec *left, uintptr_t caller);

// How long it is until a date on one of the target's clocks, whichever that is. Never zero.
struct timespec clock_span_until(struct timespec until);

// From here on the clocks run at the real pace, from where they stand.
void clock_detach(void);
// A time that the target worked out from its clocks, as the kernel must be given it.
#define REAL_TIME(clock, until) clock_to_real(clock, until, &(struct timespec){0})
const struct timespec *clock_to_real(clockid_t clock, const struct timespec *until, struct timespec *space);
