#include "search/orders.h"

#include "search/leads.h"

enum {
    YOUNGEST_FIRST_COST =
        4,               // With many threads, the reverse of the plain order follows the first late starts.
    HELD_PAUSE_ODDS = 3, // Where a thread sleeps, one pause in this many lasts until it has woken.
};

void orders_queue(struct searcher *searcher, const struct observation *baseline, enum run_mode mode) {
    uint32_t threads = baseline->base->thread_count;
    if (threads < 2)
        return;
    struct lead lead = {.mode = mode, .is_root = true, .cost = COST_URGENT};
    if (mode != MODE_PLAIN)
        searcher_queue(searcher, lead);
    // Threads that never ran, such as an idle pool's, need no order. The main thread comes last.
    size_t queued = 0;
    for (uint32_t id = 1; id <= threads && id < MAX_COUNTED_THREADS; id++) {
        if (id < threads && !baseline->channel->result.thread_steps[id])
            continue;
        if (id < threads && queued == MAX_LATE_THREADS) {
            searcher_count_loss(searcher, LIMIT_LATE_THREADS, mode == MODE_PLAIN);
            continue;
        }
        lead.added[0] = (struct choice){.kind = CHOICE_PAUSE, .thread = (uint16_t)(id % threads)};
        lead.cost = !queued++ ? COST_URGENT + 1 : (float)queued;
        searcher_queue(searcher, lead);
    }
    struct plan youngest_first = {0};
    for (uint32_t id = 1; id < threads && threads > 3; id++)
        plan_add(&youngest_first,
                 (struct choice){CHOICE_RANK, (uint16_t)id, .value = (uint16_t)(threads - id)});
    lead = (struct lead){base_create(&youngest_first), .mode = mode, .is_root = true,
                         .cost = YOUNGEST_FIRST_COST};
    if (youngest_first.choices.count)
        searcher_queue(searcher, lead);
    base_release(lead.base);
    plan_free(&youngest_first);
}

bool is_worth_a_pause(const struct event *event) {
    // While it holds the GIL only native threads can run, and traces find the instructions that matter to
    // those.
    bool is_allocator = event->kind == POINT_PYMEM || event->kind == POINT_OBJECT ||
                        event->kind == POINT_FREE || event->kind == POINT_MALLOC;
    return (event->flags & EVENT_CONCURRENT) && !(event->flags & EVENT_SHUTDOWN) &&
           !(is_allocator && (event->flags & EVENT_HOLDS_GIL));
}

uint16_t hold_for(struct searcher *searcher, const struct base *base) {
    if (base->has_long_sleeps && random_one_in(searcher->random, HELD_PAUSE_ODDS))
        return HOLD_THROUGH_SLEEPS;
    return base->steps > STEPS_IN_A_QUANTUM ||
                   (base->has_sleepers && random_one_in(searcher->random, HELD_PAUSE_ODDS))
               ? LONGEST_HOLD_MS
               : 0;
}

void plan_keep_faults(struct plan *plan, const struct plan *from) {
    VEC_EACH (choice, &from->choices)
        if (choice_lever(choice->kind) != LEVER_SCHEDULE)
            plan_add(plan, *choice);
    VEC_EACH (byte, &from->data)
        VEC_PUSH(&plan->data, *byte);
}

bool is_extensions_own(const struct searcher *searcher, const struct conflict *conflict) {
    const struct abilities *abilities = searcher_abilities(searcher);
    return abilities->python && conflict->first.pc.module != abilities->interpreter_module &&
           conflict->second.pc.module != abilities->interpreter_module;
}
