// The `stack` lever. Gives each thread that ran the smallest stack, and a larger one if it overflows that.
// The larger one may let bounded recursion pass that hides the unbounded kind.
#include "search/strategy.h"

enum { DOUBLING_COST = 2 };

static void queue_stack(struct searcher *searcher, uint16_t thread, uint16_t doublings) {
    struct lead lead = {.added = {{CHOICE_STACK, thread, doublings}},
                        .cost = (float)(COST_ONE_OFF + DOUBLING_COST * doublings)};
    if (searcher_levers(searcher) & LEVER_BIT(LEVER_GC)) // A deep structure in a cycle dies only then.
        lead.added[1].kind = CHOICE_GC_AT_END;
    searcher_queue(searcher, lead);
}

static void learn(struct searcher *searcher, const struct observation *observation) {
    const struct result *result = &observation->channel->result;
    const struct choice *small = plan_find(&observation->proposal->plan, CHOICE_STACK);
    if (small && result->kind != KIND_NONE && small->value + 1 < choice_rows[CHOICE_STACK].values &&
        !counter_add(&searcher->seen, hash_pair(small->thread, small->value)))
        queue_stack(searcher, small->thread, small->value + 1);
    size_t queued = 0;
    for (uint16_t id = 0;
         is_baseline(observation) && id < observation->base->thread_count && id < MAX_COUNTED_THREADS; id++) {
        if (id && !result->thread_steps[id])
            continue;
        if (queued++ >= MAX_SMALL_STACKS) {
            searcher_count_loss(searcher, LIMIT_SMALL_STACKS, 1);
            continue;
        }
        searcher_note_chance(searcher, id);
        queue_stack(searcher, id, 0);
    }
}

const struct strategy lever_strategy_stack = {"stack", LEVER_STACK, 4, learn, .learns_from_failures = true};
