// Random combinations: `mix` adds choices of any lever to a tape of the corpus, and `data` edits what a
// generated workload draws.
#include "search/strategies/orders.h"

static bool has_lever(const struct arm *arm, enum lever lever) {
    return arm_levers(arm) & LEVER_BIT(lever);
}

static struct choice choice_for(struct arm *arm, const struct base *base, const struct event *event) {
    struct choice choice = {CHOICE_NONE, event->thread, (uint16_t)random_next(arm->random),
                            .step = event->step};
    bool allocates = event->kind == POINT_MALLOC || event->kind == POINT_PYMEM || event->kind == POINT_OBJECT;
    uint64_t roll = random_below(arm->random, 5);
    if (roll <= 1 && (event->flags & EVENT_COLLECTS) &&
        (has_lever(arm, LEVER_GC) || has_lever(arm, LEVER_FINALIZER))) {
        choice.kind = roll && has_lever(arm, LEVER_FINALIZER) ? CHOICE_FINALIZER : CHOICE_GC;
        choice.value %= choice.kind == CHOICE_GC ? 3 : FINALIZER_OTHER_THREAD;
    } else if (roll == 2 && allocates && has_lever(arm, LEVER_ALLOC) &&
               (!arm_has_focus(arm) || (event->flags & EVENT_FOCUS))) {
        choice.kind = CHOICE_ALLOC;
        choice.value = random_one_in(arm->random, 8);
    } else if (roll == 3 && (event->flags & EVENT_HANDLER) && has_lever(arm, LEVER_SIGNAL)) {
        choice.kind = CHOICE_SIGNAL;
    } else if (roll == 4 && is_worth_a_pause(event)) {
        choice.kind = CHOICE_PAUSE;
        choice.value = hold_for(arm, base);
    }
    return choice;
}

static bool invent_mix(struct arm *arm, struct proposal *proposal) {
    const struct base *base = arm_pick_base(arm, random_one_in(arm->random, 2));
    base = base ? base : arm_pick_base(arm, false);
    if (!base || !base->events.count)
        return false;
    struct plan *plan = &proposal->plan;
    plan_copy(plan, &base->plan);
    uint64_t wanted = 1 + random_below(arm->random, 3);
    for (int tries = 0; tries < 100 && wanted; tries++) {
        struct choice choice =
            choice_for(arm, base, &base->events.items[random_below(arm->random, base->events.count)]);
        if (base->conflicts.count && random_one_in(arm->random, 4)) {
            const struct conflict *conflict =
                &base->conflicts.items[random_below(arm->random, base->conflicts.count)];
            choice = random_one_in(arm->random, 2) ? pause_at_visit(conflict->thread, conflict->first)
                                                   : pause_at_visit(conflict->other_thread, conflict->second);
        }
        if (choice.kind) {
            plan_add(plan, choice);
            wanted--;
        }
    }
    static const enum choice_kind endings[] = {CHOICE_GC_AT_END, CHOICE_FINALIZER_AT_END, CHOICE_SHUTDOWN};
    for (size_t i = 0; i < COUNT_OF(endings); i++)
        if (has_lever(arm, choice_lever(endings[i])) && !plan_find(plan, endings[i]) &&
            random_one_in(arm->random, i ? 8 : 2))
            plan_add(plan, (struct choice){.kind = endings[i],
                                           .value = i == 1 ? random_below(arm->random, FINALIZER_ACTION_COUNT)
                                                           : 0});
    return plan->choices.count > base->plan.choices.count;
}

static bool invent_data(struct arm *arm, struct proposal *proposal) {
    const struct base *base = arm_pick_base(arm, false);
    if (!base || !base->data_used)
        return false;
    struct plan *plan = &proposal->plan;
    plan_copy(plan, &base->plan);
    plan->choices.count =
        random_one_in(arm->random, 4) ? plan->choices.count : 0; // New operations move every step.
    size_t used = base->data_used < MAX_DATA / 2 ? base->data_used : MAX_DATA / 2;
    plan->data.count = random_one_in(arm->random, 4) ? random_below(arm->random, plan->data.count)
                       : plan->data.count < used     ? plan->data.count
                                                     : used;
    size_t kept = plan->data.count;
    while (plan->data.count < used + 64) // An edit may make the workload draw more.
        VEC_PUSH(&plan->data, (uint8_t)random_next(arm->random));
    for (uint64_t edits = kept ? 1 + random_below(arm->random, 4) : 0; edits--;)
        plan->data.items[random_below(arm->random, kept)] = (uint8_t)random_next(arm->random);
    return true;
}

const struct strategy strategy_mix = {"mix", LEVER_SCHEDULE, 3, NULL, invent_mix};
const struct strategy strategy_data = {"data", LEVER_SCHEDULE, 60, NULL, invent_data};
