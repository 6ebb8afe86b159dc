#include "runtime/sched/clock.h"

#include "runtime/sched/sched.h"

#include <sys/time.h>
#include <unistd.h>

#define MONOTONIC_ORIGIN (100000 * SECOND)
#define FARTHEST_SECOND (INT64_C(1) << 32)

static int64_t detached_lead[2]; // of our monotonic and wall clocks over the kernel's

static bool is_wall_clock(clockid_t clock) {
    return clock == CLOCK_REALTIME || clock == CLOCK_REALTIME_COARSE || clock == CLOCK_TAI;
}

static bool is_processor_clock(clockid_t clock) {
    return clock < 0 || clock == CLOCK_PROCESS_CPUTIME_ID || clock == CLOCK_THREAD_CPUTIME_ID;
}

static int64_t origin_of(clockid_t clock) {
    return is_wall_clock(clock) ? runtime.channel->settings.epoch * SECOND : MONOTONIC_ORIGIN;
}

static struct timespec to_timespec(int64_t nanoseconds) {
    return nanoseconds < 0 ? (struct timespec){0}
                           : (struct timespec){nanoseconds / SECOND, nanoseconds % SECOND};
}

int64_t clock_deadline(clockid_t clock, const struct timespec *until) {
    if (!until || until->tv_sec > FARTHEST_SECOND)
        return NEVER;
    return until->tv_sec < 0 ? 0 : until->tv_sec * SECOND + until->tv_nsec - origin_of(clock);
}

int64_t clock_deadline_after(const struct timespec *span) {
    return !span || span->tv_sec > FARTHEST_SECOND ? NEVER
                                                   : scheduler.now + span->tv_sec * SECOND + span->tv_nsec;
}

struct timespec clock_remaining(int64_t deadline) {
    return to_timespec(deadline - scheduler.now);
}

void clock_detach(void) {
    detached_lead[0] = origin_of(CLOCK_MONOTONIC) + scheduler.now - real_nanoseconds(CLOCK_MONOTONIC);
    detached_lead[1] = origin_of(CLOCK_REALTIME) + scheduler.now - real_nanoseconds(CLOCK_REALTIME);
}

const struct timespec *clock_to_real(clockid_t clock, const struct timespec *until, struct timespec *space) {
    if (!until || !runtime.detached || until->tv_sec > FARTHEST_SECOND || !clock_is_valid(until))
        return until;
    *space = to_timespec(until->tv_sec * SECOND + until->tv_nsec - detached_lead[is_wall_clock(clock)]);
    return space;
}

struct timespec clock_span_until(struct timespec until) {
    // Our monotonic clock would need years to reach a date that the wall clock can show.
    clockid_t clock = until.tv_sec > runtime.channel->settings.epoch / 2 ? CLOCK_REALTIME : CLOCK_MONOTONIC;
    int64_t now = runtime.detached
                      ? real_nanoseconds(clock) + detached_lead[is_wall_clock(clock)] - origin_of(clock)
                      : scheduler.now;
    int64_t span = clock_deadline(clock, &until) - now;
    return to_timespec(span > 0 ? span : 1);
}

static int read_clock(clockid_t clock, struct timespec *now, uintptr_t caller) {
    struct thread *self = scheduled_thread();
    if (self && clock <= CLOCK_TAI) {
        if (!self->allocating) // Allocators read the clock on their slow paths only.
            sched_point(self, POINT_CLOCK, caller);
        // Processor time is virtual time without its jumps.
        *now = to_timespec(is_processor_clock(clock) ? (int64_t)scheduler.points * 200
                                                     : origin_of(clock) + scheduler.now);
        return 0;
    }
    long status = SYS(clock_gettime, clock, now);
    if (status < 0) {
        errno = (int)-status;
        return -1;
    }
    if (runtime.detached && !is_processor_clock(clock))
        *now = to_timespec(now->tv_sec * SECOND + now->tv_nsec + detached_lead[is_wall_clock(clock)]);
    return 0;
}

EXPORT int clock_gettime(clockid_t clock, struct timespec *now) {
    return read_clock(clock, now, CALLER);
}

EXPORT int gettimeofday(struct timeval *now, void *zone) {
    struct timespec exact = {0};
    read_clock(CLOCK_REALTIME, &exact, CALLER);
    struct timeval *volatile wanted = now; // The header says that it is never NULL, but the kernel allows it.
    if (wanted)
        *wanted = (struct timeval){exact.tv_sec, exact.tv_nsec / 1000};
    if (zone)
        SYS(gettimeofday, NULL, zone);
    return 0;
}

EXPORT time_t time(time_t *also) {
    struct timespec now = {0};
    read_clock(CLOCK_REALTIME, &now, CALLER);
    if (also)
        *also = now.tv_sec;
    return now.tv_sec;
}

EXPORT int timespec_get(struct timespec *now, int base) {
    return base == TIME_UTC && read_clock(CLOCK_REALTIME, now, CALLER) == 0 ? base : 0;
}

// Returns 0 or EINTR.
static int sleep_until(int64_t deadline, struct timespec *left, uintptr_t caller) {
    struct thread *self = this_thread;
    bool is_yield = deadline <= scheduler.now;
    sched_point(self, POINT_SYNC, caller);
    if (is_yield)
        sched_yield_turn(self);
    for (sched_test_cancel(self); scheduler.now < deadline; sched_test_cancel(self)) {
        if (sched_block(self, (struct wait){.kind = WAIT_SLEEP, .deadline = deadline}) == WAKE_SIGNAL) {
            if (left)
                *left = clock_remaining(deadline);
            return EINTR;
        }
    }
    return 0;
}

static int as_errno(int status) {
    if (status)
        errno = status;
    return status ? -1 : 0;
}

EXPORT int clock_nanosleep(clockid_t clock, int flags, const struct timespec *time, struct timespec *left) {
    bool absolute = flags & TIMER_ABSTIME;
    if (!scheduled_thread() || !time || !clock_is_valid(time) || time->tv_sec < 0 ||
        is_processor_clock(clock))
        return REAL(clock_nanosleep)(clock, flags, absolute ? REAL_TIME(clock, time) : time, left);
    return sleep_until(absolute ? clock_deadline(clock, time) : clock_deadline_after(time),
                       absolute ? NULL : left, CALLER);
}

EXPORT int nanosleep(const struct timespec *span, struct timespec *left) {
    if (!scheduled_thread() || !span || !clock_is_valid(span) || span->tv_sec < 0)
        return REAL(nanosleep)(span, left);
    return as_errno(sleep_until(clock_deadline_after(span), left, CALLER));
}

EXPORT int usleep(useconds_t microseconds) {
    if (!scheduled_thread())
        return REAL(usleep)(microseconds);
    return as_errno(sleep_until(scheduler.now + microseconds * MICROSECOND, NULL, CALLER));
}

EXPORT unsigned sleep(unsigned seconds) {
    if (!scheduled_thread())
        return REAL(sleep)(seconds);
    struct timespec left = {0};
    sleep_until(scheduler.now + seconds * SECOND, &left, CALLER);
    return (unsigned)left.tv_sec;
}

EXPORT int pause(void) {
    return scheduled_thread() ? as_errno(sleep_until(NEVER, NULL, CALLER)) : REAL(pause)();
}
