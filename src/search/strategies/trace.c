// Chooses the tapes to trace: first the plainest orders, then those whose pauses opened new paths, and now
// and then any other, since a conflict can be new without a new scheduling point.
#include "search/orders.h"

#include <math.h>

enum { KEY_TRACES = 1, KEY_FRUITLESS };
enum {
    NEW_PATH_COST = 2, // A trace is slow, so even a new path waits for the cheapest leads.
    SECTION_ORDER_COST = -4,
    OLD_PATH_COST = 5,
    OLD_PATH_ODDS = 8, // One in this many tapes that reached nothing new is traced all the same.
    WASTE_COST = 4,    // for each halving of the share of traces that found something
};

// An extension that takes a critical section in one place and not in another may fail only after its sections
// have run in some other order. That order reaches no new scheduling point, so it is traced straight away.
static void queue_section_orders(struct searcher *searcher, const struct observation *observation) {
    const struct conflict *conflicts = observation->conflicts, *end = conflicts + observation->conflict_count;
    bool has_bare_access = false;
    for (const struct conflict *conflict = conflicts; conflict < end; conflict++)
        has_bare_access |= is_extensions_own(searcher, conflict) &&
                           !((conflict->flags | conflict->other_flags) &
                             (ACCESS_LOCKED | ACCESS_GUARDED | ACCESS_ATOMIC | ACCESS_CHECKS));
    unsigned queued = 0;
    for (const struct conflict *conflict = conflicts; has_bare_access && conflict < end; conflict++) {
        struct lead lead = {observation->base,
                            {pause_at_visit(conflict->thread, conflict->before_lock)},
                            (float)(SECTION_ORDER_COST + log2(1 + queued)),
                            MODE_TRACE_CONFLICTS};
        if (!(conflict->other_flags & ACCESS_LOCKED) || !is_extensions_own(searcher, conflict) ||
            counter_add(&searcher->seen, hash_pair(plan_hash(&observation->base->plan),
                                                   plan_hash(&(struct plan){{lead.added, 1}}))))
            continue;
        lead.added[0].other = conflict->other_thread + 1;
        searcher_queue(searcher, lead);
        queued++;
    }
}

static void learn(struct searcher *searcher, const struct observation *observation) {
    const struct proposal *proposal = observation->proposal;
    if (is_baseline(observation))
        orders_queue(searcher, observation, MODE_TRACE_CONFLICTS);
    if (proposal->mode == MODE_TRACE_CONFLICTS) {
        if (proposal->is_root)
            queue_section_orders(searcher, observation);
        counter_add(&searcher->seen, KEY_TRACES);
        // Under the GIL most traces find next to nothing.
        if (!observation->new_sites || observation->conflict_count < FEW_CONFLICTS)
            counter_add(&searcher->seen, KEY_FRUITLESS);
    }
    if (proposal->mode != MODE_PLAIN || proposal->is_root || observation->base->thread_count < 2 ||
        plan_find(&proposal->plan, CHOICE_SHUTDOWN))
        return;
    if (!observation->new_sites && !random_one_in(searcher->random, OLD_PATH_ODDS))
        return;
    double waste =
        log2((2.0 + counter_get(&searcher->seen, KEY_TRACES)) /
             (2.0 + counter_get(&searcher->seen, KEY_TRACES) - counter_get(&searcher->seen, KEY_FRUITLESS)));
    double cost =
        observation->depth + (observation->new_sites ? NEW_PATH_COST : OLD_PATH_COST) + WASTE_COST * waste;
    searcher_queue(searcher,
                   (struct lead){observation->base, .cost = (float)cost, .mode = MODE_TRACE_CONFLICTS});
}

const struct strategy strategy_trace = {"trace", LEVER_SCHEDULE, 3, learn};
