// A sleep is no way to wait for another thread. Where the target sleeps for a second or more, this holds each
// thread, at its start and at each distinct scheduling point, until those sleeps have ended.
#include "search/orders.h"

enum {
    LATE_START_COST = 0,
    POINT_COST = 1,
    NOBODY_SLEEPS_COST = 3, // The sleep may have ended already.
};

static void learn(struct searcher *searcher, const struct observation *observation) {
    if (!observation->base->has_long_sleeps)
        return;
    struct choice hold = {.kind = CHOICE_PAUSE, .value = HOLD_THROUGH_SLEEPS};
    for (size_t i = observation->first_new; i < observation->event_count; i++) {
        const struct event *event = &observation->events[i];
        double cost = is_worth_a_pause(event) ? searcher_event_cost(searcher, observation, i, 0) : -1;
        if (cost >= 0)
            searcher_queue_at(searcher, observation, event, hold,
                              cost + (event->flags & EVENT_SLEEPER ? POINT_COST : NOBODY_SLEEPS_COST));
    }
    uint32_t threads = is_baseline(observation) ? observation->base->thread_count : 0;
    for (hold.thread = 1; hold.thread < threads && hold.thread <= MAX_LATE_THREADS; hold.thread++)
        searcher_queue(searcher, (struct lead){.added = {hold}, .cost = LATE_START_COST});
}

const struct strategy strategy_sleeps = {"sleeps", LEVER_SCHEDULE, 2, learn, .tires = true};
