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

int64_t clock_wall_time(void) {
    return origin_of(CLOCK_REALTIME) + scheduler.now;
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

// Code between two scheduling points may compute for any time, and a replay could not measure that time
// again. So a reading that may be timing such code comes at least this long after the one before it.
#define LEAST_COMPUTATION MILLISECOND
enum {
    BLIND_CHARGES = 16, // in a run. More would upset code that reads the clock often and expects it to stand.
    LARGE_BLOCK = 32 << 10,
    BULK_BYTES = 256 << 10, // So much in large blocks shows that there was work, and is always charged.
};

static struct {
    int64_t charged, last_reading[2]; // of the other clocks, and of processor time
    size_t bulk_bytes;
    int blind_charges;
} computing;

// Processor time is virtual time without its jumps.
static int64_t processor_time(void) {
    return runtime_is_first_world() ? (int64_t)scheduler.points * 200
                                    : scheduler.computed + computing.charged;
}

static void begin_run(void) {
    computing.last_reading[0] = scheduler.now;
    computing.last_reading[1] = processor_time();
    computing.bulk_bytes = 0;
}
REGISTER(on_run_begin, begin_run);

void clock_note_allocation(size_t size) {
    if (size >= LARGE_BLOCK && scheduled_thread())
        computing.bulk_bytes += size;
}

static bool ends_a_timeout(int64_t time) {
    EACH_THREAD (thread)
        if (thread->state == THREAD_BLOCKED && thread->wait.kind != WAIT_SLEEP &&
            thread->wait.deadline <= time)
            return true;
    return false;
}

static void charge_computing(struct thread *self, bool is_processor_time, uintptr_t caller) {
    bool has_evidence = computing.bulk_bytes >= BULK_BYTES;
    if (!runtime.running || runtime_is_first_world() ||
        (!has_evidence && computing.blind_charges == BLIND_CHARGES))
        return;
    runtime_enter(self);
    bool is_excused = false;
    EACH_REGISTERED (excuses, excuse_clock_reading)
        is_excused |= (*excuses)(self, caller);
    sched_lock(self);
    int64_t now = is_processor_time ? processor_time() : scheduler.now,
            due = computing.last_reading[is_processor_time] + LEAST_COMPUTATION - now;
    if (!is_excused && due > 0 && !ends_a_timeout(scheduler.now + due + LEAST_COMPUTATION)) {
        scheduler.now += due;
        computing.charged += due;
        computing.blind_charges += !has_evidence;
        now += due;
    }
    if (!is_excused) {
        computing.last_reading[is_processor_time] = now;
        computing.bulk_bytes = 0;
    }
    spin_unlock(&scheduler.lock);
    runtime_leave(self);
}

int clock_read(clockid_t clock, struct timespec *now, uintptr_t caller) {
    struct thread *self = scheduled_thread();
    if (self && clock <= CLOCK_TAI) {
        if (!self->allocating) { // Allocators read the clock on their slow paths only.
            sched_point(self, POINT_CLOCK, caller);
            charge_computing(self, clock_is_processor_time(clock), caller);
        }
        *now =
            to_timespec(clock_is_processor_time(clock) ? processor_time() : origin_of(clock) + scheduler.now);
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
