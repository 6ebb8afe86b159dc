// Reading the clocks, and sleeping.
#include "runtime/sched/clock.h"
#include "runtime/sched/sched.h"

#include <sys/time.h>
#include <unistd.h>

EXPORT int clock_gettime(clockid_t clock, struct timespec *now) {
    return clock_read(clock, now, CALLER);
}

#if __GLIBC_PREREQ(2, 31)
typedef void time_zone;
#else
typedef struct timezone time_zone;
#endif

EXPORT int gettimeofday(struct timeval *now, time_zone *zone) {
    struct timespec exact = {0};
    clock_read(CLOCK_REALTIME, &exact, CALLER);
    struct timeval *volatile wanted = now; // The header says that it is never NULL, but the kernel allows it.
    if (wanted)
        *wanted = (struct timeval){exact.tv_sec, exact.tv_nsec / 1000};
    if (zone)
        SYS(gettimeofday, NULL, zone);
    return 0;
}

EXPORT time_t time(time_t *also) {
    struct timespec now = {0};
    clock_read(CLOCK_REALTIME, &now, CALLER);
    if (also)
        *also = now.tv_sec;
    return now.tv_sec;
}

EXPORT int timespec_get(struct timespec *now, int base) {
    return base == TIME_UTC && clock_read(CLOCK_REALTIME, now, CALLER) == 0 ? base : 0;
}

static int as_errno(int status) {
    if (status)
        errno = status;
    return status ? -1 : 0;
}

EXPORT int clock_nanosleep(clockid_t clock, int flags, const struct timespec *time, struct timespec *left) {
    bool absolute = flags & TIMER_ABSTIME;
    if (!scheduled_thread() || !time || !clock_is_valid(time) || time->tv_sec < 0 ||
        clock_is_processor_time(clock))
        return REAL(clock_nanosleep)(clock, flags, absolute ? REAL_TIME(clock, time) : time, left);
    return clock_sleep_until(absolute ? clock_deadline(clock, time) : clock_deadline_after(time),
                             absolute ? NULL : left, CALLER);
}

EXPORT int nanosleep(const struct timespec *span, struct timespec *left) {
    if (!scheduled_thread() || !span || !clock_is_valid(span) || span->tv_sec < 0)
        return REAL(nanosleep)(span, left);
    return as_errno(clock_sleep_until(clock_deadline_after(span), left, CALLER));
}

EXPORT int usleep(useconds_t microseconds) {
    if (!scheduled_thread())
        return REAL(usleep)(microseconds);
    return as_errno(clock_sleep_until(scheduler.now + microseconds * MICROSECOND, NULL, CALLER));
}

EXPORT unsigned sleep(unsigned seconds) {
    if (!scheduled_thread())
        return REAL(sleep)(seconds);
    struct timespec left = {0};
    clock_sleep_until(scheduler.now + seconds * SECOND, &left, CALLER);
    return (unsigned)left.tv_sec;
}

EXPORT int pause(void) {
    return scheduled_thread() ? as_errno(clock_sleep_until(NEVER, NULL, CALLER)) : REAL(pause)();
}
