#include "runtime/sched/policy.h"

#include "runtime/sched/repetition.h"
#include "runtime/sched/stalls.h"
#include "runtime/sched/timeouts.h"
#include "runtime/sched/timers.h"

// A quantum is 100 yields. CPython's mutex yields 40 times before it sleeps, and must not undo a pause by
// that.
#define YIELD_COST (100 * MICROSECOND)
// Nearer the truth, for when a user's timeout depends on it.
#define CAREFUL_YIELD_COST (2 * MICROSECOND)
#define FUTILE_YIELD_COST (2 * MILLISECOND)
#define FAIR_QUANTUM (20 * MICROSECOND)
#define HOLD_PAST_A_SLEEP (SECOND - MILLISECOND)
enum {
    MOST_OUTLASTED_SLEEPS = 8, // in a row, since some thread may sleep in a loop for ever
    DULL_POINTS = 2048,        // So many at known sites show that the threads only repeat themselves.
};

int64_t sched_earliest_deadline(const struct thread **whose) {
    int64_t earliest = timers_next();
    *whose = NULL;
    for (struct thread *thread = scheduler.timed_waits ? scheduler.live : NULL; thread; thread = thread->next)
        if (thread->state == THREAD_BLOCKED && thread->wait.deadline < earliest)
            earliest = (*whose = thread)->wait.deadline;
    return earliest;
}

static void wake_those_due(void) {
    bool others_could_run = scheduler.runnable;
    timers_fire();
    EACH_THREAD (thread) {
        if (thread->state != THREAD_BLOCKED)
            continue;
        if (thread->wait.ready && thread->wait.ready(thread->wait.context)) {
            if (thread->wait.external)
                repetition_note_news();
            sched_make_runnable(thread, WAKE_CALLED);
        } else if (thread->deferred_signals) {
            sched_make_runnable(thread, WAKE_SIGNAL);
        } else if (thread->wait.deadline <= scheduler.now) {
            if (thread->wait.kind != WAIT_SLEEP && thread->wait.kind != WAIT_GIL &&
                thread->wait.kind != WAIT_SPINNING && thread->wait.deadline && // Zero only tries.
                !stalls_note_timeout(thread) && others_could_run)
                timeouts_note_early(thread);
            sched_make_runnable(thread, WAKE_TIMEOUT);
        }
    }
}

// A livelock is a run that cannot end even on a fair schedule, so a run that nears its step limit gets one.
static bool must_be_fair(void) {
    uint64_t limit = runtime.channel->request.step_limit;
    return runtime.running && limit && runtime.result->steps > limit / 5;
}

// The earliest timeout that the user does not expect to run out: one of a second or more, on more than a
// sleep.
static int64_t earliest_long_timeout(void) {
    int64_t earliest = timers_next_long();
    EACH_THREAD (thread)
        if (thread->state == THREAD_BLOCKED && thread->wait_is_long && thread->wait.kind != WAIT_SLEEP &&
            thread->wait.kind != WAIT_SPINNING && thread->wait.deadline < earliest)
            earliest = thread->wait.deadline;
    return earliest;
}

// No thread is held so long that it has no time left to prevent such a timeout.
static bool holds_must_end(int64_t time) {
    return !runtime.shutting_down && earliest_long_timeout() - time < SECOND / 2;
}

static bool threads_repeat_themselves(void) {
    static uint64_t sites, points;
    if (sites != repetition.sites) {
        sites = repetition.sites;
        points = scheduler.points;
    }
    return scheduler.points - points > DULL_POINTS;
}

// Beside a thread that polls or computes, a hold of many seconds would take millions of points. So the clock
// goes straight to the last wait that would have ended in it.
static void cut_hold_short(struct thread *held) {
    struct thread *last = NULL;
    EACH_THREAD (thread)
        if (thread->state == THREAD_BLOCKED && thread->wait.deadline <= held->held_until &&
            (!last || thread->wait.deadline > last->wait.deadline))
            last = thread;
    if (last && last->wait.deadline > scheduler.now && !holds_must_end(last->wait.deadline) &&
        !sched_outside_may_act()) {
        timeouts_note_hurry(last, last->wait.deadline - scheduler.now);
        scheduler.now = last->wait.deadline;
    }
    held->held_until = scheduler.now + QUANTUM;
}

static void feed_the_starved(void) {
    struct thread *hungriest = NULL;
    int64_t quantum = must_be_fair() ? FAIR_QUANTUM : QUANTUM, longest = quantum - 1;
    bool ends_holds = must_be_fair() || holds_must_end(scheduler.now);
    bool is_dull = threads_repeat_themselves() && !runtime_is_first_world();
    EACH_THREAD (thread) {
        if (ends_holds)
            thread->held_until = 0;
        if (is_dull && thread->held_until - scheduler.now > SECOND)
            cut_hold_short(thread);
        int64_t since =
            thread->passed_over_since > thread->held_until ? thread->passed_over_since : thread->held_until;
        if (thread->state == THREAD_RUNNABLE && thread != scheduler.running &&
            scheduler.now >= thread->idle_until && scheduler.now - since > longest) {
            longest = scheduler.now - since;
            hungriest = thread;
        }
    }
    if (hungriest)
        sched_promote(hungriest);
    scheduler.quantum_end = scheduler.now + (hungriest ? quantum : quantum / 4);
}

// A request for the GIL may come at any moment, as our own does. So this moves no clock, and excuses nothing.
static bool end_gil_interval(void) {
    EACH_THREAD (thread)
        if (thread->state == THREAD_BLOCKED && thread->wait.kind == WAIT_GIL && !thread->wait_is_long &&
            thread->wait.deadline != NEVER && !runtime_is_first_world()) {
            sched_make_runnable(thread, WAKE_TIMEOUT);
            return true;
        }
    return false;
}

static bool is_in_long_sleep(const struct thread *thread) {
    return thread->state == THREAD_BLOCKED && thread->wait.kind == WAIT_SLEEP && thread->wait_is_long &&
           thread->wait.deadline != NEVER;
}

static void note_long_sleep(struct thread *self) {
    if (runtime.running && is_in_long_sleep(self))
        runtime.result->has_long_sleeps = true;
}
REGISTER(on_block, note_long_sleep);

static void outlast_sleeps(struct thread *held) {
    int64_t last = 0;
    EACH_THREAD (thread)
        if (is_in_long_sleep(thread) && thread->wait.deadline > last)
            last = thread->wait.deadline;
    if (last > held->held_until && --held->sleeps_to_outlast)
        held->held_until = last + HOLD_PAST_A_SLEEP;
}

// Instead of running a held thread, lets a short wait or a sleep run out: the hold stands for a slow or
// descheduled thread.
static bool hurry_time(struct thread *held) {
    const struct thread *waiter;
    int64_t deadline = sched_earliest_deadline(&waiter);
    if (end_gil_interval())
        return true;
    if (held->sleeps_to_outlast)
        outlast_sleeps(held);
    bool may_end = !waiter || !waiter->wait_is_long || runtime.shutting_down ||
                   (held->sleeps_to_outlast && is_in_long_sleep(waiter));
    if (deadline > held->held_until || !may_end || holds_must_end(deadline) || sched_outside_may_act())
        return false;
    if (!stalls_note_hurry(waiter, deadline))
        timeouts_note_hurry(waiter ? thread_numbered(waiter->id) : NULL, deadline - scheduler.now);
    scheduler.now = deadline;
    return true;
}

struct thread *policy_choose(struct thread *incumbent) {
    for (;;) {
        wake_those_due();
        if (scheduler.now >= scheduler.quantum_end)
            feed_the_starved();
        struct thread *best = incumbent && incumbent->state == THREAD_RUNNABLE ? incumbent : NULL;
        EACH_THREAD (thread)
            if (thread->state == THREAD_RUNNABLE && (!best || thread->rank < best->rank))
                best = thread;
        if (!best || best->held_until <= scheduler.now || !hurry_time(best))
            return best;
    }
}

struct thread *policy_choose_after_yield(struct thread *self) {
    if (scheduler.yields_are_futile)
        scheduler.now += FUTILE_YIELD_COST;
    else
        scheduler.now +=
            earliest_long_timeout() != NEVER || sched_outside_may_act() ? CAREFUL_YIELD_COST : YIELD_COST;
    struct thread *next = policy_choose(self);
    if (next == self) // Take turns with the equals, and with any lesser thread that the tape did not pause.
        EACH_THREAD (thread)
            if (thread != self && thread->state == THREAD_RUNNABLE && thread->rank < PAUSED_RANK &&
                (next == self || thread->passed_over_since < next->passed_over_since))
                next = thread;
    if (next->rank > self->rank)
        self->rank = next->rank; // Or the next point would take the turn straight back.
    return next;
}

void sched_set_rank(struct thread *thread, int64_t rank) {
    thread->rank = rank;
    thread->held_until = thread->idle_until = thread->sleeps_to_outlast = 0;
    sched_attend();
}

void sched_pause(struct thread *thread, int64_t hold) {
    sched_set_rank(thread, ++scheduler.last_rank);
    thread->held_until = scheduler.now + hold;
}

void sched_pause_through_sleeps(struct thread *thread) {
    sched_pause(thread, HOLD_PAST_A_SLEEP);
    thread->sleeps_to_outlast = MOST_OUTLASTED_SLEEPS + 1;
}

void sched_promote(struct thread *thread) {
    sched_set_rank(thread, --scheduler.first_rank);
}

void sched_begin_run(void) {
    scheduler.concurrent = scheduler.yields_are_futile = false;
    scheduler.first_rank = -PAUSED_RANK;
    scheduler.last_rank = PAUSED_RANK;
    scheduler.quantum_end = scheduler.now + QUANTUM;
    EACH_THREAD (thread) {
        thread->steps = 0;
        thread->last_event = NULL;
        thread->passed_over_since = scheduler.now;
        sched_set_rank(thread, 0);
    }
}
