// Pauses a thread at each distinct scheduling point: locks, waits, GIL hand-overs and instrumented accesses.
#include "search/strategies/orders.h"

enum { FEW_THREADS = 3, MOST_KINDS = 6 };

static double cost_of_kind(const struct event *event) {
    switch (event->kind) {
    case POINT_GIL_DROP:
    case POINT_ACCESS:
        return 0;
    case POINT_SYNC:
    case POINT_WOKE:
        return event->flags & EVENT_HOLDS_GIL ? 5 : 0;
    case POINT_GIL_TAKE: // mostly the other half of a drop
        return 4;
    default:
        return 5;
    }
}

// One thread of each kind, where a kind is the set of places that a thread visits.
struct kinds {
    size_t count;
    uint16_t first[MOST_KINDS];
};

static struct kinds kinds_of(const struct observation *observation) {
    uint64_t places[MAX_COUNTED_THREADS] = {0};
    struct kinds kinds = {0};
    for (size_t i = 0; i < observation->event_count; i++)
        if (!observation->visits[i] && observation->events[i].thread < MAX_COUNTED_THREADS)
            places[observation->events[i].thread] ^= observation->events[i].site;
    for (uint16_t id = 1; id < MAX_COUNTED_THREADS && kinds.count < MOST_KINDS; id++) {
        bool is_new = places[id];
        for (size_t i = 0; i < kinds.count; i++)
            is_new &= places[kinds.first[i]] != places[id];
        if (is_new)
            kinds.first[kinds.count++] = id;
    }
    return kinds;
}

static void learn(struct searcher *searcher, const struct observation *observation) {
    struct kinds kinds =
        observation->base->thread_count > FEW_THREADS ? kinds_of(observation) : (struct kinds){0};
    if (is_baseline(observation))
        orders_queue(searcher, observation, MODE_PLAIN);
    if (is_baseline(observation) && searcher_abilities(searcher)->own_heap)
        searcher_queue(searcher,
                       (struct lead){.added = {{.kind = CHOICE_HEAP, .value = HEAP_GUARD}}, .cost = 1});
    for (size_t i = observation->first_new; i < observation->event_count; i++) {
        const struct event *event = &observation->events[i];
        // The same place is worth another try when other threads are ready.
        double cost =
            is_worth_a_pause(event) ? searcher_event_cost(searcher, observation, i, event->runnable) : -1;
        if (cost < 0)
            continue;
        // Under the GIL, its hand-overs are where nearly all races lie.
        cost -= event->kind == POINT_GIL_DROP ? 3 : 0;
        cost += cost_of_kind(event) - (event->flags & EVENT_HOLDS_LOCK ? 0.5 : 0);
        bool is_long = observation->base->steps > STEPS_IN_A_QUANTUM;
        searcher_queue_at(searcher, observation, event,
                          (struct choice){.kind = CHOICE_PAUSE, .value = is_long ? 999 : 0}, cost);
        // In a crowd the next in line is most likely a twin, which would close the window again.
        for (size_t kind = 0; kind < kinds.count; kind++)
            if (kinds.first[kind] != event->thread && kinds.first[kind] != event->thread + 1)
                searcher_queue_at(searcher, observation, event,
                                  (struct choice){.kind = CHOICE_PAUSE, .other = kinds.first[kind] + 1},
                                  cost);
        if ((event->flags & EVENT_SLEEPER) && !is_long)
            searcher_queue_at(searcher, observation, event,
                              (struct choice){.kind = CHOICE_PAUSE, .value = 999}, cost + 1);
    }
}

const struct strategy strategy_points = {"points", LEVER_SCHEDULE, 3, learn, NULL};
