// The `gc` lever. Starts a collection at each distinct call stack that could start one.
#include "search/strategy.h"

// The youngest holds the objects that are being built. A full collection also ends old cycles, and the middle
// generation adds little to those two.
static const double generation_cost[] = {0, 5, 1};

static void learn(struct searcher *searcher, const struct observation *observation) {
    unsigned generations = searcher_abilities(searcher)->free_threaded ? 1 : COUNT_OF(generation_cost);
    if (is_baseline(observation))
        searcher_queue_alone(searcher, (struct choice){.kind = CHOICE_GC_AT_END}, COST_ONE_OFF);
    for (size_t i = observation->first_new; i < observation->event_count; i++) {
        const struct event *event = &observation->events[i];
        double cost = event->flags & EVENT_COLLECTS ? searcher_event_cost(searcher, observation, i, 0) : -1;
        for (uint16_t generation = 0; cost >= 0 && generation < generations; generation++) {
            struct lead lead =
                lead_at(observation, event, (struct choice){.kind = CHOICE_GC, .value = generation},
                        cost + generation_cost[generation]);
            // Some damage needs a second collection, after the target has let go of its objects.
            if (!plan_find(&observation->base->plan, CHOICE_GC_AT_END))
                lead.added[1].kind = CHOICE_GC_AT_END;
            searcher_queue(searcher, lead);
        }
    }
}

const struct strategy lever_strategy_gc = {"gc", LEVER_GC, 4, learn};
