// Random combinations, made of the edits in model/mutate.h: `mix` adds choices of any lever to a tape of the
// corpus, and `data` edits what a generated workload draws.
#include "model/mutate.h"
#include "search/orders.h"

enum { MOST_ADDED = 3, MOST_TRIES = 100, CONFLICT_ODDS = 4, ENDING_ODDS = 4 };

// Copies the base's tape into the plan, with room for any edit. finish_edit() gives the plan its new lengths.
static struct mutator start_edit(struct searcher *searcher, const struct base *base, struct plan *plan,
                                 struct tape_view *tape) {
    plan_copy(plan, &base->plan);
    *tape = (struct tape_view){.count = plan->choices.count, .data_size = plan->data.count};
    for (size_t i = 0; i < MOST_ADDED + CHOICE_KIND_COUNT; i++)
        plan_add(plan, (struct choice){0});
    while (base->data_used && plan->data.count < MAX_DATA &&
           plan->data.count < 2 * (size_t)base->data_used + 64)
        VEC_PUSH(&plan->data, 0);
    tape->choices = plan->choices.items;
    tape->capacity = plan->choices.count;
    tape->data = plan->data.items;
    tape->data_capacity = plan->data.count;
    return (struct mutator){.tape = tape,
                            .random = searcher->random,
                            .levers = searcher_levers(searcher),
                            .events = base->events.items,
                            .event_count = base->events.count,
                            .thread_count = base->thread_count,
                            .data_used = base->data_used,
                            .has_focus = searcher_has_focus(searcher),
                            .counts_instructions = searcher_abilities(searcher)->counts_instructions,
                            .hold_ms = hold_for(searcher, base),
                            .is_worth_a_pause = is_worth_a_pause};
}

static void finish_edit(struct plan *plan, const struct tape_view *tape) {
    plan->choices.count = tape->count;
    plan->data.count = tape->data_size;
}

static bool pause_at_conflict(struct mutator *mutator, const struct base *base) {
    const struct conflict *conflict =
        &base->conflicts.items[random_below(mutator->random, base->conflicts.count)];
    struct tape_view *tape = mutator->tape;
    if (tape->count == tape->capacity)
        return false;
    tape->choices[tape->count++] = random_one_in(mutator->random, 2)
                                       ? pause_at_visit(conflict->thread, conflict->first)
                                       : pause_at_visit(conflict->other_thread, conflict->second);
    return true;
}

// Every kind has the same chance here, since other strategies already try the likely ones.
static bool add_at_step(struct mutator *mutator, const struct base *base) {
    enum choice_kind kind;
    if (base->conflicts.count && random_one_in(mutator->random, CONFLICT_ODDS))
        return pause_at_conflict(mutator, base);
    do
        kind = random_below(mutator->random, CHOICE_KIND_COUNT);
    while (!choice_kind_has(kind, CHOICE_AT_STEP));
    // At a step, a low rank is much the same as a pause.
    return (kind != CHOICE_RANK || mutator->counts_instructions) && mutate_add_choice(mutator, kind);
}

static bool invent_mix(struct searcher *searcher, struct proposal *proposal) {
    const struct base *base = searcher_pick_base(searcher, random_one_in(searcher->random, 2));
    base = base ? base : searcher_pick_base(searcher, false);
    if (!base || !base->events.count)
        return false;
    struct tape_view tape;
    struct mutator mutator = start_edit(searcher, base, &proposal->plan, &tape);
    uint64_t wanted = 1 + random_below(searcher->random, MOST_ADDED);
    for (int tries = 0; tries < MOST_TRIES && wanted; tries++)
        wanted -= add_at_step(&mutator, base);
    for (unsigned kind = 0; kind < CHOICE_KIND_COUNT; kind++)
        if (choice_kind_has(kind, CHOICE_AT_END) && random_one_in(searcher->random, ENDING_ODDS))
            mutate_add_choice(&mutator, kind);
    finish_edit(&proposal->plan, &tape);
    return tape.count > base->plan.choices.count;
}

static bool invent_data(struct searcher *searcher, struct proposal *proposal) {
    const struct base *base = searcher_pick_base(searcher, false);
    if (!base || !base->data_used)
        return false;
    struct tape_view tape;
    struct mutator mutator = start_edit(searcher, base, &proposal->plan, &tape);
    bool edited = mutate_drawn_bytes(&mutator);
    finish_edit(&proposal->plan, &tape);
    return edited;
}

const struct strategy strategy_mix = {"mix", LEVER_SCHEDULE, 3, NULL, invent_mix};
const struct strategy strategy_data = {"data", LEVER_SCHEDULE, 60, NULL, invent_data};
