// What happens when no thread can run.
#include "runtime/sched/signals.h"
#include "runtime/sched/watchdog.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/wait.h>

bool sched_has_children(void) {
    siginfo_t info;
    info.si_pid = 0;
    // One that has ended but is not yet reaped may hide others, so it counts too.
    return SYS(waitid, P_ALL, 0, &info, WEXITED | WNOHANG | WNOWAIT) == 0;
}

// Threads that libc or the target started without pthread_create.
static bool has_unscheduled_threads(void) {
    struct stat tasks = {0};
    long known = 0;
    EACH_THREAD (thread)
        known += !thread->frozen;
    known += this_thread->id && this_thread->state == THREAD_FINISHED;
    known += thread_numbered(0)->state == THREAD_FINISHED; // The main thread stays as a zombie.
    extern void __tsan_init(void) __attribute__((weak));
    known += (__tsan_init != NULL) + IS_HOSTED; // TSan and libFuzzer each keep one.
    return SYS(newfstatat, AT_FDCWD, "/proc/self/task", &tasks, 0) == 0 && (long)tasks.st_nlink - 2 > known;
}

bool sched_outside_may_act(void) {
    EACH_THREAD (thread)
        if (thread->state == THREAD_AWAY || (thread->state == THREAD_BLOCKED && thread->wait.external))
            return true;
    return scheduler.world_is_open || sched_has_children();
}

// A child can reach the target only through a signal, or through what they share, and waits on that are
// polled.
static bool is_cut_off(int64_t deadline) {
    EACH_THREAD (thread)
        if (thread->state == THREAD_AWAY || thread->wait.external || thread->wait.ready)
            return false;
    return deadline == NEVER && !scheduler.world_is_open && !signals_handled();
}

// The kernel wakes the thread that it gives a signal to, and that thread may not have told us yet.
static bool signal_is_on_its_way(void) {
    if (!signals_handled())
        return false;
    EACH_THREAD (thread)
        if ((thread != this_thread && !thread->frozen && !watchdog_finds_asleep(thread->tid)) ||
            thread->deferred_signals)
            return true;
    return false;
}

// A thread that waits for the GIL wakes now and then, and leaves if the interpreter is finalizing.
static bool let_gil_waiters_look(void) {
    static uint64_t looked_at;
    bool any = false;
    if (!runtime.shutting_down || looked_at == runtime.result->steps)
        return false;
    looked_at = runtime.result->steps;
    EACH_THREAD (thread)
        if (thread->state == THREAD_BLOCKED && thread->wait.kind == WAIT_GIL) {
            sched_make_runnable(thread, WAKE_TIMEOUT);
            any = true;
        }
    return any;
}

// Only waits for locks are known to last for ever.
static bool waits_for_io_or_signal(void) {
    EACH_THREAD (thread)
        if (thread->wait.kind == WAIT_IO || thread->wait.kind == WAIT_CHILD ||
            (thread->wait.kind == WAIT_SLEEP && thread->id == 0))
            return true;
    return false;
}

static void wait_in_real_time(int64_t *nap, int64_t deadline) {
    *nap = *nap ? (*nap < MILLISECOND ? *nap + *nap / 4 : *nap) : 20 * MICROSECOND;
    int64_t span = deadline - scheduler.now < *nap ? deadline - scheduler.now : *nap;
    int64_t began = real_nanoseconds(CLOCK_MONOTONIC);
    scheduler.progress++;
    spin_unlock(&scheduler.lock);
    real_nap(span);
    if (runtime.failing)
        sched_halt(this_thread);
    spin_lock(&scheduler.lock);
    // A loaded machine oversleeps. That must not use up the target's timeouts.
    int64_t slept = real_nanoseconds(CLOCK_MONOTONIC) - began;
    scheduler.now += slept < 2 * span + 100 * MICROSECOND ? slept : span;
}

void sched_idle(int64_t *nap) {
    const struct thread *waiter;
    int64_t deadline = sched_earliest_deadline(&waiter);
    if (let_gil_waiters_look())
        return;
    RUN_HOOKS(on_idle, false);
    if (!is_cut_off(deadline) && sched_outside_may_act()) {
        wait_in_real_time(nap, deadline);
    } else if (deadline != NEVER) {
        scheduler.now = deadline;
    } else if (waits_for_io_or_signal() || has_unscheduled_threads() || signal_is_on_its_way()) {
        wait_in_real_time(nap, NEVER);
    } else {
        RUN_HOOKS(on_idle, true);
    }
}
