// Hangs that the wait-for graph cannot prove: some thread seems stuck, but others still wake on timeouts, or
// the outside world might act. A stall is the time for which such a suspicion holds and nothing new happens.
// It is put to three tests, and any news ends it:
//   1. The outside world gets a share of the time limit in which to act, if it can.
//   2. The other threads repeat themselves for many steps and for a minute of virtual time.
//   3. The clock is run forward by a year, so that every timeout has had its chance.
#include "runtime/oracles/hang.h"
#include "runtime/sched/outside.h"
#include "runtime/sched/repetition.h"
#include "runtime/sched/timeouts.h"
#include "runtime/sched/wait_graph.h"

#include <time.h>

enum {
    POINTS_BETWEEN_LOOKS = 1 << 10,
    POINTS_BETWEEN_BUSY_LOOKS = 1 << 14,
    POINTS_FOR_A_POLL = 256, // Threads that take more between two waits are working.
    FEW_POINTS = 10000,
    SOME_POINTS = 30000,
    BUSY_POINTS = 300000,
    MANY_POINTS = 2000000,
    SHARE_OF_STEP_LIMIT = 50, // That is 100,000 points, and twice the whole first run.
};
#define TIME_BETWEEN_LOOKS (10 * MILLISECOND)
#define MINUTE (60 * SECOND)
#define LONGEST_STRIDE (SECOND << 24)
#define LONGEST_OVERSLEEP (1000 * SECOND)

// In the order of the evidence.
enum suspicion { SUSPECT_GIL, SUSPECT_CYCLE, SUSPECT_CHILD, SUSPECT_MAIN, SUSPICION_COUNT };

struct stall {
    uint64_t witness, news; // The stall lasts while these stay the same.
    uint64_t points, rests; // at its start
    int64_t began;
    int64_t real_time, silence; // The second is the real time for which the outside could have acted.
    int64_t stride;             // of the clock, in the last test
};

static struct {
    struct stall stalls[SUSPICION_COUNT];
    uint64_t rests; // times that all threads waited, or that one yielded
    uint64_t looked_at_point;
    int64_t looked_at;
    // In the last test each rest lasts this long, until there is news. A thread that counts its sleeps gets
    // on.
    int64_t oversleep;
    uint64_t oversleep_news;
} watch;

static bool waits_for_ever(const struct thread *thread) {
    return thread->state == THREAD_AWAY ||
           (thread->state == THREAD_BLOCKED && thread->wait.deadline == NEVER);
}

// Each wait has a number of its own, so the sum changes when any of them ends.
static uint64_t cycle_witness(void) {
    const struct thread *first = runtime.shutting_down ? NULL : wait_graph_find_cycle(CYCLE_PROBABLE);
    uint64_t sum = 0;
    for (const struct thread *member = first; member && (!sum || member != first);
         member = member->next_in_cycle)
        sum += member->wait_number + 1;
    return sum;
}

// 0 if there is no ground for the suspicion.
static uint64_t witness_for(enum suspicion suspicion) {
    const struct thread *main = thread_numbered(0), *starved;
    switch (suspicion) {
    case SUSPECT_GIL:
        starved = hang_starved_of_gil();
        return starved && !hang_is_bystander(starved) ? starved->wait_number + 1 : 0;
    case SUSPECT_CYCLE:
        return cycle_witness();
    case SUSPECT_CHILD:
        return (uint64_t)forked_child_stranded();
    default:
        return waits_for_ever(main) ? main->wait_number + 2 : 1;
    }
}

static void note_cost(const struct stall *stall) {
    runtime.result->stalled_steps = scheduler.points - stall->points;
    runtime.result->stalled_ms = (uint32_t)(stall->real_time / MILLISECOND);
}

// A library's own threads wait for work all the time, and say less than those that run the target's code.
static _Noreturn void report_main(void) {
    struct thread *main = thread_numbered(0);
    EACH_THREAD (thread)
        if (thread->is_collecting && waits_for_ever(thread)) {
            thread->is_stuck = true;
            hang_report(KIND_DEADLOCK,
                        "a garbage collection waits for ever, and the other threads do nothing new");
        }
    if (main->state != THREAD_FINISHED && !waits_for_ever(main)) {
        main->is_stuck = true;
        hang_report(KIND_LIVELOCK, "the main thread keeps polling, and no thread does anything new");
    }
    EACH_THREAD (thread)
        thread->is_stuck =
            waits_for_ever(thread) && thread->wait.kind != WAIT_JOIN && thread->wait.kind != WAIT_IO &&
            (!runtime.channel->abilities.python || !thread->id || thread->started_by_interpreter);
    hang_report(KIND_DEADLOCK,
                "threads wait for ever, and the others only wake on idle timeouts or wait for input");
}

static _Noreturn void report(enum suspicion suspicion) {
    note_cost(&watch.stalls[suspicion]);
    if (suspicion == SUSPECT_GIL || (suspicion == SUSPECT_MAIN && hang_starved_of_gil()))
        hang_report_gil();
    if (suspicion == SUSPECT_CYCLE)
        hang_report_cycle(wait_graph_find_cycle(CYCLE_PROBABLE));
    if (suspicion == SUSPECT_CHILD)
        forked_child_report();
    report_main();
}

static bool has_repeated_enough(enum suspicion suspicion, const struct stall *stall, bool is_excused) {
    uint64_t points = scheduler.points - stall->points, limit = runtime.channel->request.step_limit;
    int64_t span = scheduler.now - stall->began;
    if (points > (watch.rests - stall->rests) * POINTS_FOR_A_POLL) // Work can go on for any length of time.
        return suspicion == SUSPECT_CYCLE && points > BUSY_POINTS;
    if (span < MINUTE)
        return false;
    if (is_excused || suspicion != SUSPECT_MAIN)
        return points > (is_excused ? FEW_POINTS : SOME_POINTS);
    // With no first run to compare with, a thread may be counting, or polling for a file.
    return (limit && points > limit / SHARE_OF_STEP_LIMIT) ||
           (points > BUSY_POINTS && span > 10 * MINUTE &&
            stall->real_time > hang_patience() / (points > MANY_POINTS ? 2 : 1));
}

static bool has_been_silent(enum suspicion suspicion, const struct stall *stall) {
    if (suspicion == SUSPECT_MAIN && (outside_processes_may_act() || sched_main_awaits_signal()))
        return false; // Input may take any time to come.
    bool is_plain = suspicion == SUSPECT_CHILD && forked_child_is_sole_hope();
    return stall->silence > hang_patience() / (is_plain ? 20 : 1);
}

static void put_to_the_test(enum suspicion suspicion, struct stall *stall, int64_t real_time,
                            enum idleness idleness) {
    stall->real_time += real_time;
    enum activity activity = outside_thread_activity();
    stall->silence = activity == ACTIVITY_AWAKE ? 0 : stall->silence + real_time;
    bool is_excused = hang_would_be_excused(KIND_DEADLOCK), is_waiting = idleness != IDLE_UNTIL_TIMEOUT;
    // The kernel may still be passing something on.
    if (idleness == IDLE_ON_OWN_IO && (is_excused || stall->silence > hang_patience() / 10))
        report(suspicion);
    if (is_excused && is_waiting && stall->silence > hang_patience() / 4) {
        note_cost(stall);
        hang_report(KIND_TIMEOUT, "the run did nothing new, after a fault that excuses a hang");
    }
    if (activity != ACTIVITY_DORMANT || outside_processes_may_act() || idleness == IDLE_ON_OUTSIDE ||
        sched_main_awaits_signal()) {
        if (!has_been_silent(suspicion, stall))
            return;
        if (!sched_has_timeout_to_wait_for() && is_waiting)
            report(suspicion);
        scheduler.outside_is_silent_since = repetition.news;
    }
    scheduler.yields_are_futile |=
        hang_starved_of_gil() &&
        scheduler.points - stall->points > (suspicion == SUSPECT_GIL ? SOME_POINTS : MANY_POINTS);
    if (!stall->stride && !has_repeated_enough(suspicion, stall, is_excused))
        return;
    if (stall->stride >= LONGEST_STRIDE || is_excused)
        report(suspicion);
    stall->stride = stall->stride ? stall->stride + stall->stride / 2 : SECOND;
    watch.oversleep = stall->stride < LONGEST_OVERSLEEP ? stall->stride : LONGEST_OVERSLEEP;
    watch.oversleep_news = repetition.news;
    scheduler.now += stall->stride;
    timeouts_note_hurry(NULL, stall->stride);
    sched_attend();
}

static void look(enum idleness idleness) {
    // A run may be stopped and go on later, and that time must not count.
    int64_t now = real_nanoseconds(CLOCK_MONOTONIC), real_time = now - watch.looked_at;
    real_time = real_time < 10 * TIME_BETWEEN_LOOKS ? real_time : TIME_BETWEEN_LOOKS;
    watch.looked_at = now;
    watch.looked_at_point = scheduler.points;
    scheduler.outside_is_silent_since = 0;
    scheduler.yields_are_futile = false;
    watch.oversleep = 0;
    bool has_better_evidence = false;
    for (enum suspicion suspicion = 0; suspicion < SUSPICION_COUNT; suspicion++) {
        struct stall *stall = &watch.stalls[suspicion];
        uint64_t witness = witness_for(suspicion);
        if (!witness || witness != stall->witness || repetition.news != stall->news) {
            *stall = (struct stall){.witness = witness,
                                    .news = repetition.news,
                                    .points = scheduler.points,
                                    .rests = watch.rests,
                                    .began = scheduler.now};
        } else if (!has_better_evidence) {
            has_better_evidence = true;
            put_to_the_test(suspicion, stall, real_time, idleness);
        }
    }
}

// A hang is reported from a wait if there is one, so that a thread that polls shows the same stack each time.
static void look_when_idle(enum idleness idleness) {
    watch.rests++;
    if (watch.oversleep_news == repetition.news)
        scheduler.now += watch.oversleep;
    bool is_due = scheduler.points - watch.looked_at_point >= POINTS_BETWEEN_LOOKS ||
                  (idleness != IDLE_UNTIL_TIMEOUT &&
                   real_nanoseconds(CLOCK_MONOTONIC) - watch.looked_at >= TIME_BETWEEN_LOOKS);
    if (runtime.running && is_due && idleness != IDLE_FOR_GOOD)
        look(idleness);
}
REGISTER(on_idle, look_when_idle);

// A thread that yields beside one that works proves nothing, unless it keeps the GIL meanwhile.
static void look_at_yield(struct thread *self) {
    if (self == scheduler.gil_holder || scheduler.runnable == 1)
        look_when_idle(IDLE_UNTIL_TIMEOUT);
}
REGISTER(on_yield, look_at_yield);

static void look_when_busy(struct thread *self) {
    (void)self;
    if (scheduler.points - watch.looked_at_point < POINTS_BETWEEN_BUSY_LOOKS || !runtime.running)
        return;
    spin_lock(&scheduler.lock);
    look(IDLE_UNTIL_TIMEOUT);
    spin_unlock(&scheduler.lock);
}
REGISTER(on_point_passed, look_when_busy);
