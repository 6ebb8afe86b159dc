// Small passes, repeated until none helps. Simpler means fewer choices, and then plainer values.
#include "finding/shrink.h"

#include "finding/anchors.h"
#include "finding/describe.h"
#include "finding/relocate.h"
#include "util/clock.h"

#include <string.h>

enum {
    FEW_CHOICES = 3,
    REORDERED_THREADS = 4,
    RELOCATING_RUNS = 3, // for each trial: as it stands, at its anchors, and at the next best places
    GENERATED_CALL = 12, // the bytes that python/jostle/generic/script.py draws for one call
    PARTS_OF_OTHER_DATA = 8,
};

struct shrinker {
    struct runner *runner;
    struct plan *best, trial;
    const char *signature;
    long runs_left;
    double deadline;
    struct finding *anchored; // If not NULL, the best tape's choices, for a trial that moves them.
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

// Leaves the best tape's run, explained, in the channel. The caller frees the outcome either way.
static bool explain_best(struct shrinker *shrinker, struct outcome *outcome) {
    struct error ignored;
    shrinker->runs_left--;
    return anchors_run(shrinker->runner, shrinker->best, NULL, shrinker->runner->mode, outcome, &ignored) &&
           runner_recognizes(shrinker->runner, outcome, shrinker->signature);
}

static void take_anchors(struct shrinker *shrinker) {
    struct outcome outcome;
    finding_free(shrinker->anchored);
    shrinker->anchored =
        explain_best(shrinker, &outcome)
            ? describe_failure(shrinker->runner->driver, shrinker->best, &outcome, shrinker->runner->symbols)
            : NULL;
    outcome_free(&outcome);
}

static bool fails_at_anchors(struct shrinker *shrinker) {
    struct relocation relocation;
    struct error ignored;
    struct runner runner = *shrinker->runner;
    bool fails = relocate(&runner, shrinker->anchored, &shrinker->trial,
                          (struct relocation_budget){RELOCATING_RUNS, shrinker->deadline - clock_seconds()},
                          &relocation, &ignored) &&
                 relocation.fails;
    shrinker->runs_left -= relocation.runs;
    if (fails)
        plan_copy(&shrinker->trial, &relocation.plan);
    relocation_free(&relocation);
    return fails;
}

static bool accept_trial(struct shrinker *shrinker) {
    if (!has_budget(shrinker) || !keeps_random_bytes(shrinker) ||
        plan_hash(&shrinker->trial) == plan_hash(shrinker->best))
        return false;
    shrinker->runs_left--;
    if (shrinker->anchored ? !fails_at_anchors(shrinker)
                           : !runner_fails_with(shrinker->runner, &shrinker->trial, shrinker->signature))
        return false;
    plan_copy(shrinker->best, &shrinker->trial);
    if (shrinker->anchored)
        take_anchors(shrinker);
    return true;
}

static struct choice pause_in_place_of(const struct choice *choice) {
    return (struct choice){CHOICE_PAUSE, choice->thread, .step = choice->step, .pc = choice->pc,
                           .since = choice->since};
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
                *choice = pause_in_place_of(choice);
            if (edit == 1)
                choice->other = 0;
            if (edit == 2 &&
                (choice->kind == CHOICE_PAUSE || choice->kind == CHOICE_ALLOC || choice->kind == CHOICE_GC))
                choice->value = 0;
            accept_trial(shrinker);
        }
}

// A finalizer choice and shutdown both collect garbage, and that may be all that the failure needs of them.
// A held store also stops its thread, and no fence would mend a race that needs only that.
static void use_plainer_levers(struct shrinker *shrinker) {
    for (size_t at = 0; at < shrinker->best->choices.count; at++) {
        struct choice *choice = &new_trial(shrinker)->choices.items[at];
        if (choice->kind == CHOICE_FINALIZER)
            *choice = (struct choice){CHOICE_GC, choice->thread, .value = 2, .step = choice->step};
        if (choice->kind == CHOICE_FINALIZER_AT_END || choice->kind == CHOICE_SHUTDOWN)
            *choice = (struct choice){.kind = CHOICE_GC_AT_END};
        if (choice->kind == CHOICE_HOLD_STORE) {
            choice->kind = CHOICE_PAUSE;
            choice->value = 0;
        }
        accept_trial(shrinker);
    }
}

static bool is_scheduling(const struct choice *choice) {
    return choice_lever(choice->kind) == LEVER_SCHEDULE;
}

// The pause that ends this stretch of the run as its change of rank did, or as the waking of a better thread
// did.
static struct choice pause_ending(const struct channel *channel, const struct plan *plan, uint32_t index,
                                  uint32_t step) {
    const struct stretch *stretch = &channel->stretches[index];
    bool has_choice = stretch->applied > (index ? stretch[-1].applied : 0) && stretch->applied <= MAX_CHOICES;
    size_t last = has_choice ? channel->applied[stretch->applied - 1].index : SIZE_MAX;
    const struct choice *choice = last < plan->choices.count ? &plan->choices.items[last] : NULL;
    struct choice pause = {CHOICE_PAUSE, stretch->thread, .step = step};
    if (choice && is_scheduling(choice) && choice->thread == stretch->thread &&
        (choice->pc.module || choice->step == step))
        pause = choice->kind == CHOICE_PAUSE ? *choice : pause_in_place_of(choice);
    pause.other = stretch[1].thread + 1;
    return pause;
}

// Most changes of rank switch nothing, yet each counts against the others, so none can go. Pauses at the
// switches that they did make give the same run, and those can go one by one.
static void turn_ranks_into_pauses(struct shrinker *shrinker) {
    struct outcome outcome = {0};
    if (plan_find(shrinker->best, CHOICE_RANK) && has_budget(shrinker) && explain_best(shrinker, &outcome)) {
        const struct channel *channel = shrinker->runner->driver->channel;
        uint32_t steps[MAX_COUNTED_THREADS] = {0};
        struct plan *trial = new_trial(shrinker);
        for (size_t i = trial->choices.count; i--;)
            if (is_scheduling(&trial->choices.items[i]) && trial->choices.items[i].step)
                plan_remove(trial, i, 1);
        for (uint32_t i = 0; i + 1 < channel->result.stretch_count && i + 1 < MAX_STRETCHES; i++) {
            uint32_t step = steps[channel->stretches[i].thread % MAX_COUNTED_THREADS] +=
                channel->stretches[i].steps;
            if (channel->stretches[i].end == STRETCH_SWITCH)
                plan_add(trial, pause_ending(channel, shrinker->best, i, step));
        }
        accept_trial(shrinker);
    }
    outcome_free(&outcome);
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
            plan_add(trial, kept.kind == CHOICE_PAUSE ? kept : pause_in_place_of(&kept));
            if (trial->choices.count < shrinker->best->choices.count && accept_trial(shrinker))
                return;
        }
}

static void remove_spans(struct shrinker *shrinker, size_t span) {
    for (size_t at = 0; at < shrinker->best->data.count && has_budget(shrinker);) {
        struct plan *trial = new_trial(shrinker);
        size_t size = span < trial->data.count - at ? span : trial->data.count - at;
        trial->data.count -= size;
        memmove(trial->data.items + at, trial->data.items + at + size, trial->data.count - at);
        if (accept_trial(shrinker))
            continue;
        memset(new_trial(shrinker)->data.items + at, 0, size);
        accept_trial(shrinker);
        at += span;
    }
}

static void shrink_data(struct shrinker *shrinker) {
    for (size_t span = shrinker->best->data.count; span; span = span > 4 ? span / 2 : span - 1)
        remove_spans(shrinker, span);
}

// Removing work moves every later step of its thread, so the choices are held to their anchors meanwhile.
static void remove_early_work(struct shrinker *shrinker) {
    bool has_steps = false;
    VEC_EACH (choice, &shrinker->best->choices)
        has_steps |= choice_has_step(choice) && choice->step;
    if (!shrinker->best->data.count || !has_budget(shrinker))
        return;
    const struct channel *channel = shrinker->runner->driver->channel;
    size_t span = shrinker->runner->target->form == FORM_HARNESS ? TAPE_DATA_PER_RECORD
                  : channel && channel->result.script_size
                      ? GENERATED_CALL
                      : 1 + shrinker->best->data.count / PARTS_OF_OTHER_DATA;
    if (has_steps)
        take_anchors(shrinker);
    remove_spans(shrinker, span);
    finding_free(shrinker->anchored);
    shrinker->anchored = NULL;
}

void shrink(struct runner *runner, struct plan *plan, const char *signature, struct shrink_budget budget) {
    struct shrinker shrinker = {runner, plan, .signature = signature, .runs_left = budget.runs,
                                .deadline = clock_seconds() + budget.seconds};
    turn_ranks_into_pauses(&shrinker);
    for (uint64_t before = 0; before != plan_hash(plan) && has_budget(&shrinker);) {
        before = plan_hash(plan);
        drop_choices(&shrinker);
        replace_schedule(&shrinker);
        use_plainer_levers(&shrinker);
        simplify_values(&shrinker);
        remove_early_work(&shrinker);
        shrink_data(&shrinker);
    }
    plan_free(&shrinker.trial);
}
