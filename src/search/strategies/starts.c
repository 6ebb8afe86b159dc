// Holds each thread back just as it begins its work. These few tapes give the most different runs of all, and
// in a big program they would be lost among thousands of other pauses.
#include "search/orders.h"

enum {
    BIG_RUN = 4096, // in events; a smaller one soon has every pause tried
    START_COST = -5,
    POOL_COST = 3, // Under Python, a library's own thread is most likely one of a pool, or keeps house.
};

// Python's Thread.start() waits until the new thread is running, so holding it any earlier holds both.
static bool is_at_work(const struct searcher *searcher, const struct event *event) {
    bool has_gil = searcher_abilities(searcher)->gil_checks && (event->flags & EVENT_HOLDS_GIL);
    return event->thread && event->thread < MAX_COUNTED_THREADS && !(event->flags & EVENT_THREAD_SETUP) &&
           is_worth_a_pause(event) && !has_gil;
}

static void learn(struct searcher *searcher, const struct observation *observation) {
    if (!is_baseline(observation) || observation->event_count < BIG_RUN)
        return;
    bool has_begun[MAX_COUNTED_THREADS] = {false}, is_pythons[MAX_COUNTED_THREADS] = {false};
    for (size_t i = 0; i < observation->event_count; i++) {
        const struct event *event = &observation->events[i];
        if (event->thread < MAX_COUNTED_THREADS && (event->flags & EVENT_THREAD_SETUP))
            is_pythons[event->thread] = true;
        if (!is_at_work(searcher, event) || has_begun[event->thread])
            continue;
        has_begun[event->thread] = true;
        // Twins start at one site, and each has less to show than the one before.
        double cost = START_COST + HALVING_COST * counter_add(&searcher->seen, event->site);
        cost += searcher_abilities(searcher)->python && !is_pythons[event->thread] ? POOL_COST : 0;
        if (cost > COST_INVENTED) {
            searcher_count_loss(searcher, LIMIT_LATE_THREADS, 1);
            continue;
        }
        struct lead lead = lead_at(observation, event, (struct choice){.kind = CHOICE_PAUSE}, cost);
        lead.is_root = true;
        searcher_note_chance(searcher, event->site);
        searcher_queue(searcher, lead);
        lead.added[0].value = LONGEST_HOLD_MS; // It then stays back while the others sleep, or work for long.
        searcher_queue(searcher, lead);
    }
}

const struct strategy strategy_starts = {"starts", LEVER_SCHEDULE, 3, learn};
