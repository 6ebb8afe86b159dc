// The `shutdown` lever. Leaves each other thread at each of its sites when finalization starts, and then lets
// it run at each of the finalizing thread's.
#include "search/strategy.h"

enum {
    GIL_HELD_COST = 2,  // Only a native thread can run there.
    ALLOCATOR_COST = 4, // Finalization frees at thousands of sites, and few of them matter.
};

// The main thread takes the GIL for the last time before it finalizes. Whoever asks for it then may be gone
// before it is handed over. The runtime marks each such take with a point right after it.
static void hold_at_last_take(struct searcher *searcher, const struct observation *observation) {
    const struct event *last = NULL, *previous = NULL;
    for (size_t i = 0; i < observation->event_count; i++) {
        const struct event *event = &observation->events[i];
        if (event->thread || !(event->flags & EVENT_SHUTDOWN))
            continue;
        if (event->kind == POINT_WOKE && previous && previous->kind == POINT_GIL_TAKE)
            last = event;
        previous = event;
    }
    if (last && last >= observation->events + observation->first_new)
        searcher_queue_at(searcher, observation, last,
                          (struct choice){.kind = CHOICE_PAUSE, .value = UINT16_MAX},
                          observation->depth + COST_ONE_OFF);
}

static void learn(struct searcher *searcher, const struct observation *observation) {
    const struct plan *plan = &observation->base->plan;
    if (is_baseline(observation)) {
        searcher_note_chance(searcher, 0);
        searcher_queue(
            searcher,
            (struct lead){.added = {{.kind = CHOICE_SHUTDOWN}}, .cost = COST_ONE_OFF, .is_root = true});
    }
    if (!plan_find(plan, CHOICE_SHUTDOWN))
        return;
    hold_at_last_take(searcher, observation);
    uint32_t elsewhere = plan->choices.count > 1 ? observation->channel->applied[0].site : 0;
    for (size_t i = observation->first_new; i < observation->event_count; i++) {
        const struct event *event = &observation->events[i];
        bool is_late = event->flags & EVENT_SHUTDOWN, is_switch = event->kind <= POINT_GIL_TAKE;
        if (!(event->flags & EVENT_CONCURRENT) || (!is_late && (!event->thread || !is_switch)) ||
            (!is_switch && observation->ranks[i].visit))
            continue;
        double cost = searcher_event_cost(searcher, observation, i, is_late && is_switch ? elsewhere : 0);
        if (cost < 0)
            continue;
        cost += !is_switch ? ALLOCATOR_COST : event->flags & EVENT_HOLDS_GIL ? GIL_HELD_COST : 0;
        // The finalizing thread is held for as long as a pause can be, so that any sleep may end meanwhile.
        searcher_queue_at(searcher, observation, event,
                          (struct choice){.kind = CHOICE_PAUSE, .value = is_late ? UINT16_MAX : 0}, cost);
    }
}

const struct strategy lever_strategy_shutdown = {"shutdown", LEVER_SHUTDOWN, 4, learn};
