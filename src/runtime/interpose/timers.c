// Interval timers run in virtual time. POSIX timers and timerfd stay real.
#include "runtime/sched/timers.h"
#include "runtime/sched/clock.h"

#include <sys/time.h>
#include <sys/timerfd.h>
#include <unistd.h>

static int64_t nanoseconds_of(struct timeval span) {
    return (span.tv_sec < INT32_MAX ? span.tv_sec : INT32_MAX) * SECOND + span.tv_usec * MICROSECOND;
}

static struct timeval span_of(int64_t nanoseconds) {
    return (struct timeval){nanoseconds / SECOND, nanoseconds % SECOND / MICROSECOND};
}

static bool is_valid(struct timeval span) {
    return span.tv_sec >= 0 && span.tv_usec >= 0 && span.tv_usec < 1000000;
}

EXPORT int getitimer(__itimer_which_t which, struct itimerval *setting) {
    if (!scheduled_thread() || which >= TIMER_COUNT)
        return REAL(getitimer)(which, setting);
    struct interval_timer timer = timer_get(which);
    *setting = (struct itimerval){span_of(timer.interval), span_of(timer.first)};
    return 0;
}

EXPORT int setitimer(__itimer_which_t which, const struct itimerval *setting, struct itimerval *previous) {
    if (!scheduled_thread() || which >= TIMER_COUNT || !setting || !is_valid(setting->it_value) ||
        !is_valid(setting->it_interval))
        return REAL(setitimer)(which, setting, previous);
    struct interval_timer wanted = {nanoseconds_of(setting->it_value), nanoseconds_of(setting->it_interval)};
    if (previous)
        getitimer(which, previous);
    timer_set(which, wanted);
    return 0;
}

EXPORT unsigned alarm(unsigned seconds) {
    struct itimerval previous = {0};
    setitimer(ITIMER_REAL, &(struct itimerval){.it_value.tv_sec = seconds}, &previous);
    return (unsigned)previous.it_value.tv_sec +
           (previous.it_value.tv_usec >= 500000 || (!previous.it_value.tv_sec && previous.it_value.tv_usec));
}

// The timers below stay real, and the kernel's clocks are not the target's. So a date becomes a span.
static const struct itimerspec *as_span(const struct itimerspec *setting, int *flags,
                                        struct itimerspec *space) {
    bool sees_our_clocks = scheduled_thread() || runtime.detached;
    if (!sees_our_clocks || !(*flags & TIMER_ABSTIME) || !setting || !clock_is_valid(&setting->it_value) ||
        (!setting->it_value.tv_sec && !setting->it_value.tv_nsec))
        return setting;
    *flags = 0;
    *space = (struct itimerspec){setting->it_interval, clock_span_until(setting->it_value)};
    return space;
}

static void note_real_timer(void) {
    scheduler.has_real_timer = true;
    count_loss(LIMIT_REAL_TIME, 1);
}

EXPORT int timer_settime(timer_t timer, int flags, const struct itimerspec *setting,
                         struct itimerspec *previous) {
    scheduler.world_is_open = true; // It may end any wait.
    note_real_timer();
    setting = as_span(setting, &flags, &(struct itimerspec){0});
    return REAL(timer_settime)(timer, flags, setting, previous);
}

EXPORT int timerfd_settime(int fd, int flags, const struct itimerspec *setting, struct itimerspec *previous) {
    note_real_timer();
    setting = as_span(setting, &flags, &(struct itimerspec){0});
    return REAL(timerfd_settime)(fd, flags, setting, previous);
}
