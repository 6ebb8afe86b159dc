#include "runtime/sched/timers.h"

#include "runtime/sched/clock.h"
#include "runtime/sched/signals.h"
#include "runtime/sched/watchdog.h"

#include <sys/time.h>

static struct timer {
    int64_t deadline, interval; // The deadline is 0 while the timer is off.
    bool is_long;
} timers[TIMER_COUNT];
static const int timer_signal[] = {
    [ITIMER_REAL] = SIGALRM, [ITIMER_VIRTUAL] = SIGVTALRM, [ITIMER_PROF] = SIGPROF};

// The other two count processor time, so they never end a wait.
int64_t timers_next(void) {
    return timers[ITIMER_REAL].deadline ? timers[ITIMER_REAL].deadline : NEVER;
}

int64_t timers_next_long(void) {
    return timers[ITIMER_REAL].is_long ? timers_next() : NEVER;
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

bool timers_is_idle_backup(const siginfo_t *info, const ucontext_t *context) {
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

void timers_fire(void) {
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

static void resume_timers(void) {
    for (size_t which = 0; which < LENGTH_OF(timers); which++)
        if (timers[which].deadline)
            watchdog_tick_self();
    if (timers[ITIMER_REAL].deadline)
        set_backup();
}
REGISTER(on_run_begin, resume_timers);

struct interval_timer timer_get(unsigned which) {
    int64_t left = timers[which].deadline - scheduler.now;
    return (struct interval_timer){!timers[which].deadline ? 0
                                   : left < MICROSECOND    ? MICROSECOND
                                                           : left,
                                   timers[which].interval};
}

void timer_set(unsigned which, struct interval_timer setting) {
    timers[which] = setting.first ? (struct timer){scheduler.now + setting.first, setting.interval,
                                                   setting.first >= SECOND}
                                  : (struct timer){0};
    if (which == ITIMER_REAL)
        set_backup();
    if (setting.first && runtime.running)
        watchdog_tick_self();
    sched_attend();
}
