// The published randomized schedulers, as tapes of ranks. An earlier run says how many steps each thread
// takes and where it conflicts, so the ranks can be drawn before the run starts.
#include "search/orders.h"

enum {
    RANKS = 30000, // enough that two draws seldom tie
    MOST_SWITCHES =
        400,           // A longer run has its points thinned to about this many, which keeps shrinking quick.
    CHEAP_VISITS = 64, // Each visit before the chosen one costs a trap.
    DRAWS = 64,        // tries at drawing a conflict of the wanted sort, before any will do
};

static uint16_t random_rank(struct searcher *searcher) {
    return (uint16_t)random_below(searcher->random, RANKS);
}

static void rank_threads(struct searcher *searcher, const struct base *base, struct plan *plan) {
    for (uint32_t id = 0; id < base->thread_count; id++)
        plan_add(plan, (struct choice){CHOICE_RANK, (uint16_t)id, .value = random_rank(searcher)});
}

// The faults and data of a tape are kept, and its schedule is drawn anew.
static const struct base *start_from(struct searcher *searcher, struct proposal *proposal, bool traced) {
    const struct base *base = searcher_pick_base(searcher, traced);
    if (!base || base->thread_count < 2 || !(traced ? base->conflicts.count : base->pauses.count))
        return NULL;
    plan_keep_faults(&proposal->plan, &base->plan);
    return base;
}

// PCT (Burckhardt et al., 2010): random priorities, and up to three points where the running thread drops to
// last.
static bool invent_pct(struct searcher *searcher, struct proposal *proposal) {
    const struct base *base = start_from(searcher, proposal, false);
    if (!base)
        return false;
    rank_threads(searcher, base, &proposal->plan);
    for (uint64_t changes = 1 + random_below(searcher->random, 3); changes--;) {
        const struct event *event = &base->pauses.items[random_below(searcher->random, base->pauses.count)];
        plan_add(&proposal->plan,
                 (struct choice){CHOICE_PAUSE, event->thread, hold_for(searcher, base), .step = event->step});
    }
    return true;
}

// A random walk: at each point, with a chance that varies by run, any thread may come next.
static bool invent_walk(struct searcher *searcher, struct proposal *proposal) {
    const struct base *base = start_from(searcher, proposal, false);
    if (!base)
        return false;
    uint64_t odds = (UINT64_C(1) << random_below(searcher->random, 6)) + base->pauses.count / MOST_SWITCHES;
    VEC_EACH (event, &base->pauses)
        if (random_one_in(searcher->random, odds))
            plan_add(
                &proposal->plan,
                (struct choice){CHOICE_PAUSE, event->thread,
                                .other = (uint16_t)(1 + random_below(searcher->random, base->thread_count)),
                                .step = event->step});
    return true;
}

// Plain accesses of the target's own code, early enough to be cheap to reach.
static bool is_interesting(const struct conflict *conflict) {
    unsigned flags = conflict->flags | conflict->other_flags;
    return !(flags & (ACCESS_BOOKKEEPING | ACCESS_ATOMIC | ACCESS_LOCKED | ACCESS_GUARDED)) &&
           conflict->first.nth + conflict->second.nth < CHEAP_VISITS;
}

static void add_rank(struct searcher *searcher, struct plan *plan, uint16_t thread, struct visit visit) {
    VEC_EACH (known, &plan->choices)
        if (known->thread == thread &&
            visits_equal(visit, (struct visit){known->pc, known->step, known->since}))
            return;
    plan_add(plan, (struct choice){CHOICE_RANK, thread, 1 + random_rank(searcher), .step = visit.nth,
                                   .pc = visit.pc, .since = visit.since});
}

// Where locks cover every access there are no conflicts, and the calls themselves are the events.
static bool rank_points(struct searcher *searcher, struct proposal *proposal) {
    const struct base *base = start_from(searcher, proposal, false);
    if (!base)
        return false;
    uint64_t odds = 1 + base->pauses.count / MOST_SWITCHES;
    // Starting and joining threads is well tested, but it is all that some targets do.
    unsigned left_out = random_one_in(searcher->random, 4) ? 0 : EVENT_THREAD_SETUP;
    rank_threads(searcher, base, &proposal->plan);
    VEC_EACH (event, &base->pauses)
        if (!(event->flags & left_out) && random_one_in(searcher->random, odds))
            plan_add(&proposal->plan,
                     (struct choice){CHOICE_RANK, event->thread, random_rank(searcher), .step = event->step});
    return true;
}

// At best an interesting conflict at an instruction's first visit.
static size_t pick_start(struct searcher *searcher, const struct base *base) {
    size_t start = 0;
    for (int tries = 0; tries < DRAWS; tries++) {
        start = random_below(searcher->random, base->conflicts.count);
        const struct conflict *conflict = &base->conflicts.items[start];
        if (is_interesting(conflict) && (conflict->first.nth == 1 || tries >= DRAWS / 2))
            break;
    }
    return start;
}

// Partial-order sampling (Yuan et al., 2018): in one part of a trace, each conflicting access draws its own
// priority.
static bool invent_pos(struct searcher *searcher, struct proposal *proposal) {
    const struct base *traced = searcher_pick_base(searcher, true);
    // Conflicts get five draws in six, or two if there are few. Scheduling points get the rest.
    if (!traced || random_below(searcher->random, 6) < (traced->conflicts.count < FEW_CONFLICTS ? 4 : 1))
        return rank_points(searcher, proposal);
    const struct base *base = start_from(searcher, proposal, true);
    if (!base || !base->conflicts.count)
        return false;
    // A window of 4 to 64 conflicts, which one time in four need not be interesting.
    bool takes_any = random_one_in(searcher->random, 4);
    size_t wanted = (size_t)4 << random_below(searcher->random, 5),
           start =
               takes_any ? random_below(searcher->random, base->conflicts.count) : pick_start(searcher, base);
    takes_any |= !is_interesting(&base->conflicts.items[start]);
    for (size_t i = base->conflicts.count <= wanted ? 0 : start; i < base->conflicts.count && wanted; i++) {
        const struct conflict *conflict = &base->conflicts.items[i];
        if (!takes_any && !is_interesting(conflict))
            continue;
        add_rank(searcher, &proposal->plan, conflict->thread, conflict->first);
        add_rank(searcher, &proposal->plan, conflict->other_thread, conflict->second);
        wanted--;
    }
    return true;
}

// Ranks that are sorted within each thread make every interleaving equally likely.
bool sampling_uniform_points(struct searcher *searcher, struct proposal *proposal) {
    if (!rank_points(searcher, proposal))
        return false;
    VEC_EACH (earlier, &proposal->plan.choices)
        for (struct choice *later = earlier + 1;
             earlier->kind == CHOICE_RANK &&
             later < proposal->plan.choices.items + proposal->plan.choices.count;
             later++)
            if (later->kind == CHOICE_RANK && later->thread == earlier->thread &&
                later->value < earlier->value) {
                uint16_t time = later->value;
                later->value = earlier->value;
                earlier->value = time;
            }
    return true;
}

// Real threads released together. It replays nothing, but its crashes say where to aim.
static bool invent_stress(struct searcher *searcher, struct proposal *proposal) {
    const struct base *base = searcher_pick_base(searcher, false);
    proposal->mode = MODE_STRESS;
    return base && base->thread_count > 1;
}

const struct strategy strategy_pct = {"pct", LEVER_SCHEDULE, 2, NULL, invent_pct, .only_when_named = true};
const struct strategy strategy_walk = {"walk", LEVER_SCHEDULE, 4, NULL, invent_walk};
const struct strategy strategy_pos = {"pos", LEVER_SCHEDULE, 6, NULL, invent_pos};
const struct strategy strategy_stress = {"stress", LEVER_SCHEDULE, 0.5, NULL, invent_stress};
