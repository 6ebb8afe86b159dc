// What happens when no thread can run.
#include "runtime/sched/outside.h"
#include "runtime/sched/repetition.h"
#include "runtime/sched/signals.h"
#include "runtime/sched/spinning.h"
#include "runtime/sched/timers.h"

// A child can reach the target only through a signal, or through what they share, and waits on that are
// polled.
static bool is_cut_off(void) {
    EACH_THREAD (thread)
        if (thread->state == THREAD_BLOCKED && (thread->wait.external || thread->wait.ready) &&
            thread->wait.kind != WAIT_ONCE)
            return false;
    return !scheduler.world_is_open && !signals_handled();
}

// The kernel wakes the thread that it gives a signal to, and that thread may not have told us yet.
static bool signal_is_on_its_way(void) {
    if (!signals_handled())
        return false;
    pid_t process = (pid_t)SYS(getpid);
    EACH_THREAD (thread)
        if ((thread != this_thread && !thread->frozen && !outside_finds_asleep(process, thread->tid)) ||
            thread->deferred_signals)
            return true;
    return false;
}

// In the first world a wait for the GIL has no timeout. The waiter must still leave a finalizing interpreter.
static bool let_gil_waiters_look(void) {
    static uint64_t looked_at;
    bool any = false;
    if (!runtime.shutting_down || !runtime_is_first_world() || looked_at == runtime.result->steps)
        return false;
    looked_at = runtime.result->steps;
    EACH_THREAD (thread)
        if (thread->state == THREAD_BLOCKED && thread->wait.kind == WAIT_GIL) {
            sched_make_runnable(thread, WAKE_TIMEOUT);
            any = true;
        }
    return any;
}

static bool some_wait_for(enum wait_kind kind) {
    EACH_THREAD (thread)
        if (thread->state == THREAD_BLOCKED && thread->wait.kind == kind)
            return true;
    return false;
}

bool sched_main_awaits_signal(void) {
    const struct wait *wait = &thread_numbered(0)->wait;
    return (wait->kind == WAIT_SLEEP && wait->deadline == NEVER) ||
           (signals_handled() && (wait->kind == WAIT_IO || wait->kind == WAIT_SPINNING));
}

bool sched_has_timeout_to_wait_for(void) {
    if (timers_next() != NEVER)
        return true;
    EACH_THREAD (thread)
        if (thread->state == THREAD_BLOCKED && thread->wait.deadline != NEVER && !spinning_is_in_vain(thread))
            return true;
    return false;
}

static bool some_are_away(void) {
    EACH_THREAD (thread)
        if (thread->state == THREAD_AWAY)
            return true;
    return false;
}

// Asking the kernel is slow, and threads that only repeat themselves are unlikely to have woken anyone.
static bool others_are_dormant(bool has_timeout) {
    enum { LONG_REPETITION = 2048, POINTS_BETWEEN_QUESTIONS = 512 };
    static uint64_t dormant_at;
    if (has_timeout && dormant_at > repetition.since + LONG_REPETITION &&
        scheduler.points - dormant_at < POINTS_BETWEEN_QUESTIONS)
        return true;
    bool are_dormant = outside_thread_activity() == ACTIVITY_DORMANT;
    dormant_at = are_dormant ? scheduler.points : 0;
    return are_dormant;
}

static bool outside_may_end_a_wait(bool has_timeout) {
    if (runtime.running && scheduler.outside_is_silent_since == repetition.news)
        return false;
    if ((has_timeout || !is_cut_off()) && outside_processes_may_act())
        return true;
    if (!has_timeout && (sched_main_awaits_signal() || signal_is_on_its_way() ||
                         (some_wait_for(WAIT_IO) && outside_had_children())))
        return true;
    return (!has_timeout || some_are_away()) && !others_are_dormant(has_timeout);
}

static bool data_is_in_transit(void) {
    EACH_REGISTERED (is_in_transit, has_data_in_transit)
        if ((*is_in_transit)())
            return true;
    EACH_THREAD (thread) // It may have arrived just now.
        if (thread->state == THREAD_BLOCKED && thread->wait.kind == WAIT_IO && thread->wait.ready &&
            thread->wait.ready(thread->wait.context))
            return true;
    return false;
}

static enum idleness classify(void) {
    bool has_timeout = sched_has_timeout_to_wait_for();
    if (outside_may_end_a_wait(has_timeout))
        return IDLE_ON_OUTSIDE;
    if (some_wait_for(WAIT_IO) && !has_timeout)
        return IDLE_ON_OWN_IO;
    if (some_wait_for(WAIT_IO) && data_is_in_transit())
        return IDLE_ON_OUTSIDE;
    return has_timeout ? IDLE_UNTIL_TIMEOUT : IDLE_FOR_GOOD;
}

bool sched_skip_idle_time(void) {
    enum idleness idleness = classify();
    if (idleness != IDLE_UNTIL_TIMEOUT)
        repetition_watch();
    RUN_HOOKS(on_idle, idleness);
    const struct thread *waiter;
    int64_t deadline = sched_earliest_deadline(&waiter);
    if (idleness == IDLE_UNTIL_TIMEOUT && deadline > scheduler.now)
        scheduler.now = deadline;
    return idleness == IDLE_UNTIL_TIMEOUT;
}

static void wait_in_real_time(int64_t *nap) {
    const struct thread *waiter;
    int64_t left = sched_earliest_deadline(&waiter) - scheduler.now;
    *nap = *nap ? (*nap < MILLISECOND ? *nap + *nap / 4 : *nap) : 20 * MICROSECOND;
    int64_t span = left < 0 ? 0 : left < *nap ? left : *nap;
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
    if (!let_gil_waiters_look() && !sched_skip_idle_time())
        wait_in_real_time(nap);
}
