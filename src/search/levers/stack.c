// The `stack` lever. Gives each thread that ran each of the small stacks.
#include "search/strategy.h"

// The smallest stack comes first. A larger one may let bounded recursion pass that hides the unbounded kind.
enum { DOUBLING_COST = 2 };

static void learn(struct searcher *searcher, const struct observation *observation) {
    size_t queued = 0;
    for (uint16_t id = 0;
         is_baseline(observation) && id < observation->base->thread_count && id < MAX_COUNTED_THREADS; id++) {
        if (id && !observation->channel->result.thread_steps[id])
            continue;
        if (queued++ >= MAX_SMALL_STACKS) {
            searcher_count_loss(searcher, LIMIT_SMALL_STACKS, 1);
            continue;
        }
        searcher_note_chance(searcher, id);
        for (uint16_t doublings = 0; doublings < choice_rows[CHOICE_STACK].values; doublings++) {
            struct lead lead = {.added = {{CHOICE_STACK, id, doublings}},
                                .cost = (float)(COST_ONE_OFF + DOUBLING_COST * doublings)};
            if (searcher_levers(searcher) &
                LEVER_BIT(LEVER_GC)) // A deep structure in a cycle dies only then.
                lead.added[1].kind = CHOICE_GC_AT_END;
            searcher_queue(searcher, lead);
        }
    }
}

const struct strategy lever_strategy_stack = {"stack", LEVER_STACK, 4, learn};
