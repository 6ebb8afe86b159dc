// The `gc` lever. Starts a collection at each distinct call stack that could start one.
#include "search/leads.h"

// The youngest holds the objects that are being built. A full collection also ends old cycles, and the middle
// generation adds little to those two.
static const double generation_cost[] = {0, 5, 1};

// Lists where the thread could first collect in each of its turns.
static void find_turns(const struct observation *observation, uint16_t thread, struct plan *turns) {
    uint16_t generation = COUNT_OF(generation_cost) - 1;
    bool is_new_turn = true;
    for (const struct event *event = observation->events;
         event < observation->events + observation->event_count; event++) {
        if (event->thread != thread) {
            is_new_turn = true;
        } else if (is_new_turn && (event->flags & EVENT_COLLECTS) && !(event->flags & EVENT_THREAD_SETUP)) {
            plan_add(turns, (struct choice){CHOICE_GC, thread, generation, .step = event->step});
            is_new_turn = false;
        }
    }
}

// Garbage that dies on a service thread runs its finalizers there, while the others hold their locks. What
// matters then is the moment and not the call stack, so one tape has the thread collect in every turn.
static void queue_sweeps(struct searcher *searcher, const struct observation *baseline) {
    int queued = 0;
    for (uint16_t id = 1; id < baseline->base->thread_count && id < MAX_COUNTED_THREADS; id++) {
        struct plan turns = {0}, sweep = {0};
        find_turns(baseline, id, &turns);
        size_t stride = 1 + turns.choices.count / MAX_SWEPT_TURNS;
        for (size_t i = 0; i < turns.choices.count; i += stride)
            plan_add(&sweep, turns.choices.items[i]);
        if (sweep.choices.count > 1 && queued == MAX_SWEPT_THREADS) {
            searcher_count_loss(searcher, LIMIT_SWEPT_THREADS, 1);
        } else if (sweep.choices.count > 1) {
            searcher_count_loss(searcher, LIMIT_SWEPT_TURNS, turns.choices.count - sweep.choices.count);
            struct lead lead = {base_create(&sweep), .cost = (float)(COST_ONE_OFF + 1 + queued++)};
            searcher_queue(searcher, lead);
            base_release(lead.base);
        }
        plan_free(&turns);
        plan_free(&sweep);
    }
}

static void learn(struct searcher *searcher, const struct observation *observation) {
    unsigned generations = searcher_abilities(searcher)->free_threaded ? 1 : COUNT_OF(generation_cost);
    if (is_baseline(observation)) {
        searcher_queue_alone(searcher, (struct choice){.kind = CHOICE_GC_AT_END}, COST_ONE_OFF);
        queue_sweeps(searcher, observation);
    }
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
