// The `alloc` lever. Fails one allocation at each distinct call stack, as SQLite tests its own.
#include "search/strategy.h"

enum {
    INTERPRETER_COST = 2, // CPython has its own crashes here, and they should not crowd out the user's.
    LASTING_COST = 4,     // With no memory at all, most runs end in a hang that proves nothing.
};

static void learn(struct searcher *searcher, const struct observation *observation) {
    for (size_t i = observation->first_new; i < observation->event_count; i++) {
        const struct event *event = &observation->events[i];
        if (!(event->flags & EVENT_ALLOCATES) || (event->flags & EVENT_SHUTDOWN) ||
            (searcher_has_focus(searcher) && !(event->flags & EVENT_FOCUS)))
            continue;
        if (observation->channel->request.usual.keeps_to_extensions && !(event->flags & EVENT_EXTENSION))
            continue;
        double cost = searcher_event_cost(searcher, observation, i, 0);
        if (cost < 0)
            continue;
        cost += event->flags & EVENT_EXTENSION ? 0 : INTERPRETER_COST;
        searcher_queue_at(searcher, observation, event, (struct choice){.kind = CHOICE_ALLOC}, cost);
        if (!observation->ranks[i].visit)
            searcher_queue_at(searcher, observation, event, (struct choice){.kind = CHOICE_ALLOC, .value = 1},
                              cost + LASTING_COST);
    }
}

const struct strategy lever_strategy_alloc = {"alloc", LEVER_ALLOC, 3, learn,
                                              .follows = {&lever_strategy_stack, &lever_strategy_finalizer}};
