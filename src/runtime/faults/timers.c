// setitimer() and alarm() in virtual time.
#include "runtime/faults/signals.h"
#include "runtime/sched/clock.h"
#include "runtime/sched/watchdog.h"

#include <sys/time.h>
#include <sys/timerfd.h>
#include <time.h>
#include <unistd.h>

static struct timer {
    int64_t deadline, interval; // The deadline is 0 while the timer is off.
    bool is_long;
} timers[3];
static const int timer_signal[] = {
    [ITIMER_REAL] = SIGALRM, [ITIMER_VIRTUAL] = SIGVTALRM, [ITIMER_PROF] = SIGPROF};

// The other two count processor time, so they never end a wait.
int64_t signals_next_timer(void) {
    return timers[ITIMER_REAL].deadline ? timers[ITIMER_REAL].deadline : NEVER;
}

int64_t signals_next_long_timer(void) {
    return timers[ITIMER_REAL].is_long ? signals_next_timer() : NEVER;
}

#define BACKUP_PERIOD (20 * MILLISECOND)

static struct {
    pid_t process; // that made the timer
    int timer;
    uint64_t points;
    int64_t used;
} backup;

// Starts the backup for when the alarm is due, or stops it if the alarm is off.
static void set_backup(void) {
    bool is_wanted = timers[ITIMER_REAL].deadline && signals_have_handler(SIGALRM) &&
                     !(thread_numbered(0)->blocked_signals & SIGNAL_BIT(SIGALRM));
    pid_t process = (pid_t)SYS(getpid);
    struct sigevent event = {
        .sigev_notify = SIGEV_THREAD_ID, .sigev_signo = SIGALRM, .sigev_value.sival_ptr = &backup};
    event._sigev_un._tid = process;
    if (backup.process != process && (!is_wanted || !runtime.result->begun ||
                                      SYS(timer_create, CLOCK_MONOTONIC, &event, &backup.timer) != 0))
        return;
    backup.process = process;
    struct itimerspec setting = {{0, BACKUP_PERIOD},
                                 clock_remaining(timers[ITIMER_REAL].deadline + BACKUP_PERIOD)};
    SYS(timer_settime, backup.timer, 0, is_wanted ? &setting : &(struct itimerspec){0});
}

static void rewind_timer(struct timer *timer) {
    timer->deadline = timer->interval ? scheduler.now + timer->interval : 0;
    timer->is_long = false;
    if (timer == &timers[ITIMER_REAL])
        set_backup();
}

// Either the signal has just failed a system call, or the thread has not run since the last one restarted it.
static bool was_asleep(const ucontext_t *context) {
    int64_t used = real_nanoseconds(CLOCK_THREAD_CPUTIME_ID);
    bool asleep = backup.points == scheduler.points && used - backup.used < 100 * MICROSECOND;
    backup.points = scheduler.points;
    backup.used = used;
    for (int i = 0; i < MACHINE_REGISTERS; i++)
        asleep |= (long)MACHINE_REGISTER(context, i) == -EINTR;
    return asleep;
}

bool signals_is_idle_backup(const siginfo_t *info, const ucontext_t *context) {
    struct timer *timer = &timers[ITIMER_REAL];
    if (info->si_code != SI_TIMER || info->si_value.sival_ptr != &backup)
        return false;
    if (!scheduled_thread() || !timer->deadline || !was_asleep(context))
        return true;
    this_thread->inside++;
    spin_lock(&scheduler.lock);
    scheduler.now = timer->deadline > scheduler.now ? timer->deadline : scheduler.now;
    rewind_timer(timer);
    count_loss(LIMIT_REAL_TIME, 1);
    spin_unlock(&scheduler.lock);
    this_thread->inside--;
    return false;
}

void signals_fire_timers(void) {
    struct thread *runner = scheduler.running;
    for (size_t which = 0; which < LENGTH_OF(timers); which++) {
        struct timer *timer = &timers[which];
        int number = timer_signal[which];
        if (!timer->deadline || timer->deadline > scheduler.now ||
            (which != ITIMER_REAL && runner->state != THREAD_RUNNABLE))
            continue;
        rewind_timer(timer);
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
    if (timers[ITIMER_REAL].deadline)
        set_backup();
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
    timers[which] = (struct timer){first ? scheduler.now + first : 0, first ? interval : 0, first >= SECOND};
    if (which == ITIMER_REAL)
        set_backup();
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

EXPORT int timer_settime(timer_t timer, int flags, const struct itimerspec *setting,
                         struct itimerspec *previous) {
    scheduler.world_is_open = true; // It may end any wait.
    count_loss(LIMIT_REAL_TIME, 1);
    setting = as_span(setting, &flags, &(struct itimerspec){0});
    return REAL(timer_settime)(timer, flags, setting, previous);
}

EXPORT int timerfd_settime(int fd, int flags, const struct itimerspec *setting, struct itimerspec *previous) {
    setting = as_span(setting, &flags, &(struct itimerspec){0});
    return REAL(timerfd_settime)(fd, flags, setting, previous);
}
