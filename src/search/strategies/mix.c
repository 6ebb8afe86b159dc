// Random combinations: `mix` adds choices of any lever to a tape of the corpus, and `data` edits what a
// generated workload draws.
#include "search/orders.h"

static bool has_lever(const struct searcher *searcher, enum lever lever) {
    return searcher_levers(searcher) & LEVER_BIT(lever);
}

static struct choice choice_for(struct searcher *searcher, const struct base *base,
                                const struct event *event) {
    struct choice choice = {CHOICE_NONE, event->thread, (uint16_t)random_next(searcher->random),
                            .step = event->step};
    bool allocates = event->kind == POINT_MALLOC || event->kind == POINT_PYMEM || event->kind == POINT_OBJECT;
    uint64_t roll = random_below(searcher->random, 5);
    if (roll <= 1 && (event->flags & EVENT_COLLECTS) &&
        (has_lever(searcher, LEVER_GC) || has_lever(searcher, LEVER_FINALIZER))) {
        choice.kind = roll && has_lever(searcher, LEVER_FINALIZER) ? CHOICE_FINALIZER : CHOICE_GC;
        choice.value %= choice.kind == CHOICE_GC ? 3 : FINALIZER_OTHER_THREAD;
    } else if (roll == 2 && allocates && has_lever(searcher, LEVER_ALLOC) &&
               (!searcher_has_focus(searcher) || (event->flags & EVENT_FOCUS))) {
        choice.kind = CHOICE_ALLOC;
        choice.value = random_one_in(searcher->random, 8);
    } else if (roll == 3 && (event->flags & EVENT_HANDLER) && has_lever(searcher, LEVER_SIGNAL)) {
        choice.kind = CHOICE_SIGNAL;
    } else if (roll == 4 && is_worth_a_pause(event)) {
        choice.kind = CHOICE_PAUSE;
        choice.value = hold_for(searcher, base);
    }
    return choice;
}

static bool invent_mix(struct searcher *searcher, struct proposal *proposal) {
    const struct base *base = searcher_pick_base(searcher, random_one_in(searcher->random, 2));
    base = base ? base : searcher_pick_base(searcher, false);
    if (!base || !base->events.count)
        return false;
    struct plan *plan = &proposal->plan;
    plan_copy(plan, &base->plan);
    uint64_t wanted = 1 + random_below(searcher->random, 3);
    for (int tries = 0; tries < 100 && wanted; tries++) {
        struct choice choice = choice_for(
            searcher, base, &base->events.items[random_below(searcher->random, base->events.count)]);
        if (base->conflicts.count && random_one_in(searcher->random, 4)) {
            const struct conflict *conflict =
                &base->conflicts.items[random_below(searcher->random, base->conflicts.count)];
            choice = random_one_in(searcher->random, 2)
                         ? pause_at_visit(conflict->thread, conflict->first)
                         : pause_at_visit(conflict->other_thread, conflict->second);
        }
        if (choice.kind) {
            plan_add(plan, choice);
            wanted--;
        }
    }
    static const enum choice_kind endings[] = {CHOICE_GC_AT_END, CHOICE_FINALIZER_AT_END, CHOICE_SHUTDOWN};
    for (size_t i = 0; i < COUNT_OF(endings); i++)
        if (has_lever(searcher, choice_lever(endings[i])) && !plan_find(plan, endings[i]) &&
            random_one_in(searcher->random, i ? 8 : 2))
            plan_add(plan, (struct choice){
                               .kind = endings[i],
                               .value = i == 1 ? random_below(searcher->random, FINALIZER_ACTION_COUNT) : 0});
    return plan->choices.count > base->plan.choices.count;
}

static bool invent_data(struct searcher *searcher, struct proposal *proposal) {
    const struct base *base = searcher_pick_base(searcher, false);
    if (!base || !base->data_used)
        return false;
    struct plan *plan = &proposal->plan;
    plan_copy(plan, &base->plan);
    plan->choices.count =
        random_one_in(searcher->random, 4) ? plan->choices.count : 0; // New operations move every step.
    size_t used = base->data_used < MAX_DATA / 2 ? base->data_used : MAX_DATA / 2;
    plan->data.count = random_one_in(searcher->random, 4) ? random_below(searcher->random, plan->data.count)
                       : plan->data.count < used          ? plan->data.count
                                                          : used;
    size_t kept = plan->data.count;
    while (plan->data.count < used + 64) // An edit may make the workload draw more.
        VEC_PUSH(&plan->data, (uint8_t)random_next(searcher->random));
    for (uint64_t edits = kept ? 1 + random_below(searcher->random, 4) : 0; edits--;)
        plan->data.items[random_below(searcher->random, kept)] = (uint8_t)random_next(searcher->random);
    return true;
}

const struct strategy strategy_mix = {"mix", LEVER_SCHEDULE, 3, NULL, invent_mix};
const struct strategy strategy_data = {"data", LEVER_SCHEDULE, 60, NULL, invent_data};
