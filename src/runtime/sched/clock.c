#include "runtime/sched/clock.h"

#include "runtime/sched/sched.h"

#define MONOTONIC_ORIGIN (100000 * SECOND)
#define FARTHEST_SECOND (INT64_C(1) << 32)

static int64_t detached_lead[2]; // of our monotonic and wall clocks over the kernel's

static bool is_wall_clock(clockid_t clock) {
    return clock == CLOCK_REALTIME || clock == CLOCK_REALTIME_COARSE || clock == CLOCK_TAI;
}

bool clock_is_processor_time(clockid_t clock) {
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

int clock_read(clockid_t clock, struct timespec *now, uintptr_t caller) {
    struct thread *self = scheduled_thread();
    if (self && clock <= CLOCK_TAI) {
        if (!self->allocating) // Allocators read the clock on their slow paths only.
            sched_point(self, POINT_CLOCK, caller);
        // Processor time is virtual time without its jumps.
        *now = to_timespec(clock_is_processor_time(clock) ? (int64_t)scheduler.points * 200
                                                          : origin_of(clock) + scheduler.now);
        return 0;
    }
    long status = SYS(clock_gettime, clock, now);
    if (status < 0) {
        errno = (int)-status;
        return -1;
    }
    if (runtime.detached && !clock_is_processor_time(clock))
        *now = to_timespec(now->tv_sec * SECOND + now->tv_nsec + detached_lead[is_wall_clock(clock)]);
    return 0;
}

int clock_sleep_until(int64_t deadline, struct timespec *left, uintptr_t caller) {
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
