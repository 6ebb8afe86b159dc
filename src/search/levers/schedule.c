// The `schedule` lever. Pauses a thread at each distinct scheduling point: locks, waits, GIL hand-overs and
// instrumented accesses.
#include "search/orders.h"

enum {
    FEW_THREADS = 3,     // With more, it matters who goes next.
    GIL_DROP_COST = -3,  // Under the GIL, its hand-overs are where nearly all races lie.
    GIL_TAKE_COST = 4,   // It is mostly the other half of a drop.
    UNLIKELY_COST = 5,   // No Python thread can run here, or the call is an allocator's or a clock's.
    HOLD_COST = 1,       // A pause that also lets sleeps end comes after the plain one.
    GUARDED_RUN_COST = 1 // The empty tape with guard pages shows a bad read that needs no lever.
};
#define HELD_LOCK_BONUS 0.5 // Pausing a lock's holder is how lock orders get inverted.

static double cost_of_kind(const struct event *event) {
    switch (event->kind) {
    case POINT_GIL_DROP:
        return GIL_DROP_COST;
    case POINT_ACCESS:
        return 0;
    case POINT_SYNC:
    case POINT_WOKE:
        return event->flags & EVENT_HOLDS_GIL ? UNLIKELY_COST : 0;
    case POINT_GIL_TAKE:
        return GIL_TAKE_COST;
    default:
        return UNLIKELY_COST;
    }
}

// One thread of each kind, where a kind is the set of sites that a thread visits.
struct kinds {
    size_t count;
    uint16_t first[MAX_THREAD_KINDS];
};

static struct kinds kinds_of(struct searcher *searcher, const struct observation *observation) {
    uint64_t sites[MAX_COUNTED_THREADS] = {0};
    struct kinds kinds = {0};
    for (size_t i = 0; i < observation->event_count; i++)
        if (!observation->visits[i] && observation->events[i].thread < MAX_COUNTED_THREADS)
            sites[observation->events[i].thread] ^= observation->events[i].site;
    for (uint16_t id = 1; id < MAX_COUNTED_THREADS; id++) {
        bool is_new = sites[id];
        for (size_t i = 0; i < kinds.count; i++)
            is_new &= sites[kinds.first[i]] != sites[id];
        if (is_new && kinds.count == MAX_THREAD_KINDS)
            searcher_count_loss(searcher, LIMIT_THREAD_KINDS, is_baseline(observation));
        else if (is_new)
            kinds.first[kinds.count++] = id;
    }
    return kinds;
}

static void learn(struct searcher *searcher, const struct observation *observation) {
    struct kinds kinds =
        observation->base->thread_count > FEW_THREADS ? kinds_of(searcher, observation) : (struct kinds){0};
    if (is_baseline(observation))
        orders_queue(searcher, observation, MODE_PLAIN);
    if (is_baseline(observation) && searcher_abilities(searcher)->own_heap)
        searcher_queue(searcher, (struct lead){.added = {{.kind = CHOICE_HEAP, .value = HEAP_GUARD}},
                                               .cost = GUARDED_RUN_COST});
    for (size_t i = observation->first_new; i < observation->event_count; i++) {
        const struct event *event = &observation->events[i];
        // The same site is worth another try when other threads are ready.
        double cost =
            is_worth_a_pause(event) ? searcher_event_cost(searcher, observation, i, event->runnable) : -1;
        if (cost < 0)
            continue;
        cost += cost_of_kind(event) - (event->flags & EVENT_HOLDS_LOCK ? HELD_LOCK_BONUS : 0);
        bool is_long = observation->base->steps > STEPS_IN_A_QUANTUM;
        searcher_queue_at(searcher, observation, event,
                          (struct choice){.kind = CHOICE_PAUSE, .value = is_long ? LONGEST_HOLD_MS : 0},
                          cost);
        // In a crowd the next in line is most likely a twin, which would close the window again.
        for (size_t kind = 0; kind < kinds.count; kind++)
            if (kinds.first[kind] != event->thread && kinds.first[kind] != event->thread + 1)
                searcher_queue_at(searcher, observation, event,
                                  (struct choice){.kind = CHOICE_PAUSE, .other = kinds.first[kind] + 1},
                                  cost);
        if ((event->flags & EVENT_SLEEPER) && !is_long)
            searcher_queue_at(searcher, observation, event,
                              (struct choice){.kind = CHOICE_PAUSE, .value = LONGEST_HOLD_MS},
                              cost + HOLD_COST);
    }
}

const struct strategy lever_strategy_schedule = {"points", LEVER_SCHEDULE, 3, learn};
