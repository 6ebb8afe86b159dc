// Pauses a thread at each distinct scheduling point: locks, waits, GIL hand-overs and instrumented accesses.
#include "search/strategies/orders.h"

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

static void learn(struct arm *arm, const struct observation *observation) {
    if (is_baseline(observation))
        orders_queue(arm, observation, MODE_PLAIN);
    for (size_t i = observation->first_new; i < observation->event_count; i++) {
        const struct event *event = &observation->events[i];
        // The same place is worth another try when other threads are ready.
        double cost = is_worth_a_pause(event) ? arm_event_cost(arm, observation, i, event->runnable) : -1;
        if (cost < 0)
            continue;
        cost += cost_of_kind(event) - (event->flags & EVENT_HOLDS_LOCK ? 0.5 : 0);
        bool is_long = observation->base->steps > 100000;
        arm_queue_at(arm, observation, event,
                     (struct choice){.kind = CHOICE_PAUSE, .value = is_long ? 999 : 0}, cost);
        if ((event->flags & EVENT_SLEEPER) && !is_long)
            arm_queue_at(arm, observation, event, (struct choice){.kind = CHOICE_PAUSE, .value = 999},
                         cost + 1);
    }
}

const struct strategy strategy_points = {"points", LEVER_SCHEDULE, 3, learn, NULL};
