// The `interrupt` lever. Presses Ctrl-C at each distinct call stack of the main thread, in each of its waits,
// and at the interpreter's checks in between.
#include "search/strategy.h"

enum {
    FREE_COST = 1,        // A free is mostly followed by the same check as the allocation before it.
    LATER_CHECK_COST = 1, // for each check that is passed over: the next point often reaches that check too
};

static void queue(struct searcher *searcher, const struct observation *observation, const struct event *event,
                  unsigned moment, double cost) {
    searcher_queue_at(searcher, observation, event,
                      (struct choice){.kind = CHOICE_INTERRUPT, .value = (uint16_t)moment}, cost);
}

static void learn(struct searcher *searcher, const struct observation *observation) {
    if (!observation->channel->result.catches_interrupt ||
        plan_find(&observation->base->plan, CHOICE_INTERRUPT))
        return;
    for (size_t i = observation->first_new; i < observation->event_count; i++) {
        const struct event *event = &observation->events[i];
        double cost = event->thread || (event->flags & EVENT_SHUTDOWN)
                          ? -1
                          : searcher_event_cost(searcher, observation, i, 0);
        if (cost < 0)
            continue;
        queue(searcher, observation, event, INTERRUPT_NOW,
              cost + (event->kind == POINT_FREE ? FREE_COST : 0));
        if (event->flags & EVENT_BLOCKS)
            queue(searcher, observation, event, INTERRUPT_IN_WAIT, cost);
        for (unsigned moment = INTERRUPT_LATER;
             event->kind == POINT_OBJECT && moment < INTERRUPT_MOMENT_COUNT; moment++)
            queue(searcher, observation, event, moment,
                  cost + LATER_CHECK_COST * (moment - INTERRUPT_LATER + 1));
    }
}

const struct strategy lever_strategy_interrupt = {"interrupt", LEVER_INTERRUPT, 4, learn};
