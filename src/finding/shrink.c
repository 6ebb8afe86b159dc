// Small passes, repeated until none helps. Simpler means fewer choices, and then plainer values.
#include "finding/shrink.h"

#include "util/clock.h"

#include <string.h>

enum { FEW_CHOICES = 3, REORDERED_THREADS = 4 };

struct shrinker {
    struct runner *runner;
    struct plan *best, trial;
    const char *signature;
    long runs_left;
    double deadline;
};

static struct plan *new_trial(struct shrinker *shrinker) {
    plan_copy(&shrinker->trial, shrinker->best);
    return &shrinker->trial;
}

static bool has_budget(const struct shrinker *shrinker) {
    return shrinker->runs_left > 0 && clock_seconds() < shrinker->deadline && !drivers_interrupted;
}

// With other random bytes a trial may fail by luck.
static bool keeps_random_bytes(const struct shrinker *shrinker) {
    const struct choice *before = plan_find(shrinker->best, CHOICE_RANDOM),
                        *after = plan_find(&shrinker->trial, CHOICE_RANDOM);
    return !before || (after && choice_random_key(before) == choice_random_key(after));
}

static bool accept_trial(struct shrinker *shrinker) {
    if (!has_budget(shrinker) || !keeps_random_bytes(shrinker) ||
        plan_hash(&shrinker->trial) == plan_hash(shrinker->best))
        return false;
    shrinker->runs_left--;
    if (!runner_fails_with(shrinker->runner, &shrinker->trial, shrinker->signature))
        return false;
    plan_copy(shrinker->best, &shrinker->trial);
    return true;
}

static void drop_choices(struct shrinker *shrinker) {
    for (size_t span = shrinker->best->choices.count; span; span = span > 1 ? (span + 1) / 2 : 0)
        for (size_t at = 0; at < shrinker->best->choices.count && has_budget(shrinker);) {
            size_t left = shrinker->best->choices.count - at;
            plan_remove(new_trial(shrinker), at, span < left ? span : left);
            if (!accept_trial(shrinker))
                at += span;
        }
}

static void simplify_values(struct shrinker *shrinker) {
    for (size_t at = 0; at < shrinker->best->choices.count; at++)
        for (int edit = 0; edit < 3 && at < shrinker->best->choices.count; edit++) {
            struct choice *choice = &new_trial(shrinker)->choices.items[at];
            if (edit == 0 && choice->kind == CHOICE_RANK)
                *choice =
                    (struct choice){CHOICE_PAUSE, choice->thread, .step = choice->step, .pc = choice->pc};
            if (edit == 1)
                choice->other = 0;
            if (edit == 2 &&
                (choice->kind == CHOICE_PAUSE || choice->kind == CHOICE_ALLOC || choice->kind == CHOICE_GC))
                choice->value = 0;
            accept_trial(shrinker);
        }
}

// A finalizer choice and shutdown both collect garbage, and that may be all that the failure needs of them.
static void use_plainer_levers(struct shrinker *shrinker) {
    for (size_t at = 0; at < shrinker->best->choices.count; at++) {
        struct choice *choice = &new_trial(shrinker)->choices.items[at];
        if (choice->kind == CHOICE_FINALIZER)
            *choice = (struct choice){CHOICE_GC, choice->thread, .value = 2, .step = choice->step};
        if (choice->kind == CHOICE_FINALIZER_AT_END || choice->kind == CHOICE_SHUTDOWN)
            *choice = (struct choice){.kind = CHOICE_GC_AT_END};
        accept_trial(shrinker);
    }
}

static bool is_scheduling(const struct choice *choice) {
    return choice_lever(choice->kind) == LEVER_SCHEDULE;
}

// A random schedule ranks every thread many times, so that no one choice can go. Often a single pause does
// the same, alone or with one thread started late.
static void replace_schedule(struct shrinker *shrinker) {
    for (size_t at = shrinker->best->choices.count; at-- && shrinker->best->choices.count > FEW_CHOICES - 1;)
        for (int late = -1; late < REORDERED_THREADS && is_scheduling(&shrinker->best->choices.items[at]) &&
                            has_budget(shrinker);
             late++) {
            struct choice kept = shrinker->best->choices.items[at];
            struct plan *trial = new_trial(shrinker);
            for (size_t i = trial->choices.count; i--;)
                if (is_scheduling(&trial->choices.items[i]))
                    plan_remove(trial, i, 1);
            if (late >= 0)
                plan_add(trial, (struct choice){.kind = CHOICE_PAUSE, .thread = (uint16_t)late});
            plan_add(trial, kept.kind == CHOICE_PAUSE ? kept
                                                      : (struct choice){CHOICE_PAUSE, kept.thread,
                                                                        .step = kept.step, .pc = kept.pc});
            if (trial->choices.count < shrinker->best->choices.count && accept_trial(shrinker))
                return;
        }
}

static void shrink_data(struct shrinker *shrinker) {
    for (size_t span = shrinker->best->data.count; span; span = span > 4 ? span / 2 : span - 1)
        for (size_t at = 0; at + span <= shrinker->best->data.count && has_budget(shrinker);) {
            struct plan *trial = new_trial(shrinker);
            trial->data.count -= span;
            memmove(trial->data.items + at, trial->data.items + at + span, trial->data.count - at);
            if (accept_trial(shrinker))
                continue;
            memset(new_trial(shrinker)->data.items + at, 0, span);
            accept_trial(shrinker);
            at += span;
        }
}

void shrink(struct runner *runner, struct plan *plan, const char *signature, struct shrink_budget budget) {
    struct shrinker shrinker = {runner, plan, .signature = signature, .runs_left = budget.runs,
                                .deadline = clock_seconds() + budget.seconds};
    for (uint64_t before = 0; before != plan_hash(plan) && has_budget(&shrinker);) {
        before = plan_hash(plan);
        drop_choices(&shrinker);
        replace_schedule(&shrinker);
        use_plainer_levers(&shrinker);
        simplify_values(&shrinker);
        shrink_data(&shrinker);
    }
    plan_free(&shrinker.trial);
}
