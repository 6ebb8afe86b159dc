// setitimer() and alarm() in virtual time.
#include "runtime/faults/signals.h"
#include "runtime/sched/watchdog.h"

#include <sys/time.h>
#include <time.h>
#include <unistd.h>

static struct timer {
    int64_t deadline, interval; // The deadline is 0 while the timer is off.
} timers[3];
static const int timer_signal[] = {
    [ITIMER_REAL] = SIGALRM, [ITIMER_VIRTUAL] = SIGVTALRM, [ITIMER_PROF] = SIGPROF};

// The other two count processor time, so they never end a wait.
int64_t signals_next_timer(void) {
    return timers[ITIMER_REAL].deadline ? timers[ITIMER_REAL].deadline : NEVER;
}

void signals_fire_timers(void) {
    struct thread *runner = scheduler.running;
    for (size_t which = 0; which < LENGTH_OF(timers); which++) {
        struct timer *timer = &timers[which];
        int number = timer_signal[which];
        if (!timer->deadline || timer->deadline > scheduler.now ||
            (which != ITIMER_REAL && runner->state != THREAD_RUNNABLE))
            continue;
        timer->deadline = timer->interval ? scheduler.now + timer->interval : 0;
        if (which != ITIMER_REAL && !(runner->blocked_signals & SIGNAL_BIT(number)))
            signals_defer(runner, number, SI_KERNEL);
        else if (!signals_have_handler(number) || !signals_send_to_process(number, SI_KERNEL))
            SYS(kill, SYS(getpid), number);
    }
}

void signals_resume_timers(void) {
    for (size_t which = 0; which < LENGTH_OF(timers); which++)
        if (timers[which].deadline)
            watchdog_tick_self();
}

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
    if (!scheduled_thread() || which >= LENGTH_OF(timers))
        return REAL(getitimer)(which, setting);
    int64_t left = timers[which].deadline - scheduler.now;
    setting->it_value = span_of(!timers[which].deadline ? 0 : left < MICROSECOND ? MICROSECOND : left);
    setting->it_interval = span_of(timers[which].interval);
    return 0;
}

EXPORT int setitimer(__itimer_which_t which, const struct itimerval *setting, struct itimerval *previous) {
    if (!scheduled_thread() || which >= LENGTH_OF(timers) || !setting || !is_valid(setting->it_value) ||
        !is_valid(setting->it_interval))
        return REAL(setitimer)(which, setting, previous);
    int64_t first = nanoseconds_of(setting->it_value), interval = nanoseconds_of(setting->it_interval);
    if (previous)
        getitimer(which, previous);
    timers[which] = (struct timer){first ? scheduler.now + first : 0, first ? interval : 0};
    if (first && runtime.running)
        watchdog_tick_self();
    sched_attend();
    return 0;
}

EXPORT unsigned alarm(unsigned seconds) {
    struct itimerval previous = {0};
    setitimer(ITIMER_REAL, &(struct itimerval){.it_value.tv_sec = seconds}, &previous);
    return (unsigned)previous.it_value.tv_sec +
           (previous.it_value.tv_usec >= 500000 || (!previous.it_value.tv_sec && previous.it_value.tv_usec));
}

// POSIX timers stay real, so one may end a wait that looks endless.
EXPORT int timer_settime(timer_t timer, int flags, const struct itimerspec *setting,
                         struct itimerspec *previous) {
    scheduler.world_is_open = true;
    runtime.result->warnings |= WARN_UNSCHEDULED;
    return REAL(timer_settime)(timer, flags, setting, previous);
}
