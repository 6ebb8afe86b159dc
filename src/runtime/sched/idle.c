// What happens when no thread can run.
#include "runtime/faults/signals.h"
#include "runtime/oracles/failure.h"
#include "runtime/python/python.h"
#include "runtime/sched/sched.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/wait.h>

static bool has_children(void) {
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
    known += this_thread->state == THREAD_FINISHED;
    extern void __tsan_init(void) __attribute__((weak));
    known += (__tsan_init != NULL) + (runtime.on_failure != NULL); // TSan and libFuzzer each keep one.
    return SYS(newfstatat, AT_FDCWD, "/proc/self/task", &tasks, 0) == 0 && (long)tasks.st_nlink - 2 > known;
}

static bool outside_may_act(void) {
    EACH_THREAD (thread)
        if (thread->state == THREAD_AWAY || thread->wait.external)
            return true;
    return has_children();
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
            thread->wake_reason = WAKE_TIMEOUT;
            sched_set_state(thread, THREAD_RUNNABLE);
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
        failure_dump_thread(this_thread);
    spin_lock(&scheduler.lock);
    // A loaded machine oversleeps. That must not use up the target's timeouts.
    int64_t slept = real_nanoseconds(CLOCK_MONOTONIC) - began;
    scheduler.now += slept < 2 * span + 100 * MICROSECOND ? slept : span;
}

void sched_idle(int64_t *nap) {
    const struct thread *waiter;
    int64_t deadline = sched_earliest_deadline(&waiter);
    if (!scheduler.live) { // The main thread left by pthread_exit, and so has the last of the others.
        spin_unlock(&scheduler.lock);
        SYS(exit_group, 0);
    }
    if (let_gil_waiters_look())
        return;
    if (outside_may_act()) {
        wait_in_real_time(nap, deadline);
    } else if (deadline != NEVER) {
        scheduler.now = deadline;
    } else if (scheduler.world_is_open || waits_for_io_or_signal() || has_unscheduled_threads()) {
        wait_in_real_time(nap, NEVER);
    } else {
        spin_unlock(&scheduler.lock);
        failure_of_all("deadlock", "every thread waits for another");
    }
}
