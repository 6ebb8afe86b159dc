// The `finalizer` lever. Tries each action after the target has returned, and then wherever a collection
// could start.
#include "search/strategy.h"

// A plain collection at the same site comes first, since it is the simpler cause.
enum { MID_RUN_COST = 1 };

static void learn(struct searcher *searcher, const struct observation *observation) {
    // Revival comes first, since only it shows what a finalizer leaves behind.
    for (uint16_t action = 0; is_baseline(observation) && action < FINALIZER_ACTION_COUNT; action++)
        searcher_queue_alone(searcher, (struct choice){.kind = CHOICE_FINALIZER_AT_END, .value = action},
                             COST_ONE_OFF + (action != FINALIZER_REVIVE));
    if (plan_levers(&observation->base->plan) & LEVER_BIT(LEVER_FINALIZER))
        return;
    for (size_t i = observation->first_new; i < observation->event_count; i++) {
        const struct event *event = &observation->events[i];
        double cost = event->flags & EVENT_COLLECTS ? searcher_event_cost(searcher, observation, i, 0) : -1;
        for (uint16_t action = 0; cost >= 0 && action < FINALIZER_OTHER_THREAD; action++)
            searcher_queue_at(searcher, observation, event,
                              (struct choice){.kind = CHOICE_FINALIZER, .value = action},
                              cost + MID_RUN_COST);
    }
}

const struct strategy lever_strategy_finalizer = {"finalizer", LEVER_FINALIZER, 2, learn};
