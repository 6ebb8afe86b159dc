#include "finding/relocate.h"

#include "finding/candidates.h"
#include "finding/cause.h"
#include "finding/confirm.h"
#include "finding/describe.h"
#include "finding/story_frame.h"
#include "util/clock.h"
#include "util/counter.h"
#include "util/files.h"
#include "util/random.h"
#include "util/text.h"

#include <math.h>

#define OWN_PROCESS_BUDGET ((struct relocation_budget){.runs = 30, .seconds = 5})
#define FURTHEST_COST 4.0 // beyond the best guess
enum {
    MOST_OTHERS = 4,
    DESCRIBING_REPLAYS = 2, // The second watches the block that the first found at fault.
    FEW_CHOICES = 6,        // With more, only one at a time leaves its best guess.
};

// Up to two choices take another candidate than their best.
struct guess {
    size_t choice[2], rank[2];
};

struct relocator {
    struct runner *runner;
    const struct finding *finding;
    const struct plan *saved;
    struct relocation *result;
    struct candidates *candidates; // for each choice
    bool *acted;                   // for each choice: it took effect in its place, in some run
    bool all_acted;                // and all did in one run
    VEC(struct plan) others;       // a few that fail in other ways, the likeliest first
    struct counter tried, other_failures;
};

void relocation_free(struct relocation *relocation) {
    plan_free(&relocation->plan);
    free(relocation->signature);
    free(relocation->stale_reason);
    *relocation = (struct relocation){0};
}

static size_t choice_count(const struct relocator *relocator) {
    return relocator->saved->choices.count;
}

// NULL if the choice has none, and so is left out.
static const struct candidate *candidate_for(const struct relocator *relocator, const struct guess *guess,
                                             size_t choice) {
    const struct candidates *candidates = &relocator->candidates[choice];
    size_t rank =
        (guess->choice[0] == choice ? guess->rank[0] : 0) + (guess->choice[1] == choice ? guess->rank[1] : 0);
    return rank < candidates->best_first.count ? &candidates->best_first.items[rank] : NULL;
}

// Ranks change as candidates are added, so a guess is known by what it holds.
static uint64_t hash_of(const struct relocator *relocator, const struct guess *guess) {
    uint64_t hash = 0;
    for (size_t i = 0; i < choice_count(relocator); i++) {
        struct candidate each =
            candidate_for(relocator, guess, i) ? *candidate_for(relocator, guess, i) : (struct candidate){0};
        const struct location *at = &each.anchor.at;
        hash = hash_pair(hash, plan_hash(&(struct plan){{&each.choice, 1}}));
        hash = hash_pair(hash_pair(hash, (uint64_t)at->function << 32 | (uint32_t)at->line),
                         hash_pair((uint64_t)at->caller.offset << 32 | each.anchor.visit, at->kind));
    }
    return hash;
}

static double extra_cost(const struct relocator *relocator, size_t choice, size_t rank) {
    const struct candidate *list = relocator->candidates[choice].best_first.items;
    return list[rank].cost - list->cost;
}

static void consider(const struct relocator *relocator, struct guess guess, double cost, struct guess *best,
                     double *least) {
    if (cost < *least && !counter_get(&relocator->tried, hash_of(relocator, &guess))) {
        *best = guess;
        *least = cost;
    }
}

// The cheapest that has not been tried.
static bool next_guess(const struct relocator *relocator, struct guess *best) {
    double least = FURTHEST_COST;
    size_t count = choice_count(relocator);
    consider(relocator, (struct guess){0}, -1, best, &least);
    for (size_t one = 0; one < count; one++)
        for (size_t rank = 1; rank < relocator->candidates[one].best_first.count; rank++) {
            double cost = extra_cost(relocator, one, rank);
            consider(relocator, (struct guess){{one}, {rank}}, cost, best, &least);
            for (size_t other = one + 1; count <= FEW_CHOICES && other < count; other++)
                for (size_t also = 1; also < relocator->candidates[other].best_first.count; also++)
                    consider(relocator, (struct guess){{one, other}, {rank, also}},
                             cost + extra_cost(relocator, other, also), best, &least);
        }
    return least < FURTHEST_COST;
}

static void survey(struct relocator *relocator) {
    for (size_t i = 0; i < choice_count(relocator); i++)
        candidates_add(&relocator->candidates[i], relocator->runner->driver, relocator->runner->symbols);
}

static void take_outcome(struct relocator *relocator, struct plan *plan, const struct outcome *outcome) {
    struct relocation *result = relocator->result;
    result->runs++;
    if (!outcome->signature)
        return;
    plan_keep_used(plan, relocator->runner->driver->channel);
    if (runner_recognizes(relocator->runner, outcome, relocator->finding->signature)) {
        result->fails = true;
        result->signature = xstrdup(outcome->signature);
        plan_copy(&result->plan, plan);
    } else if (relocator->others.count < MOST_OTHERS &&
               !counter_add(&relocator->other_failures,
                            hash_text(outcome->signature) + statement_hash(outcome->statement))) {
        VEC_PUSH(&relocator->others, (struct plan){0});
        plan_copy(&relocator->others.items[relocator->others.count - 1], plan);
    }
}

// `origins` gives the saved choice behind each of the plan's.
static void note_who_acted(struct relocator *relocator, const struct guess *guess, const size_t *origins,
                           size_t count) {
    const struct channel *channel = relocator->runner->driver->channel;
    size_t in_place = 0, needed = 0;
    for (size_t i = 0; i < choice_count(relocator); i++)
        needed += choice_lever(relocator->saved->choices.items[i].kind) != LEVER_NONE;
    for (size_t index = 0; index < count; index++) {
        const struct candidate *candidate = candidate_for(relocator, guess, origins[index]);
        bool acted = false;
        for (uint32_t i = 0; i < channel->result.applied_count && i < MAX_CHOICES; i++)
            acted |= channel->applied[i].index == index && candidate->is_in_place;
        relocator->acted[origins[index]] |= acted;
        in_place += acted && choice_lever(candidate->choice.kind) != LEVER_NONE;
    }
    relocator->all_acted |= in_place == needed;
}

static bool try_guess(struct relocator *relocator, const struct guess *guess, enum run_mode mode,
                      struct error *error) {
    struct plan plan = {0};
    struct outcome outcome;
    struct anchor *anchors = xalloc((choice_count(relocator) + 1) * sizeof *anchors);
    size_t *origins = xalloc((choice_count(relocator) + 1) * sizeof *origins);
    plan_copy(&plan, relocator->saved);
    plan.choices.count = 0;
    for (size_t i = 0; i < choice_count(relocator); i++) {
        const struct candidate *candidate = candidate_for(relocator, guess, i);
        if (!candidate)
            continue;
        anchors[plan.choices.count] = candidate->anchor;
        origins[plan.choices.count] = i;
        plan_add(&plan, candidate->choice);
    }
    bool ran = anchors_run(relocator->runner, &plan, anchors, mode, &outcome, error);
    if (ran && mode == relocator->runner->mode) {
        note_who_acted(relocator, guess, origins, plan.choices.count);
        take_outcome(relocator, &plan, &outcome);
    }
    outcome_free(&outcome);
    plan_free(&plan);
    free(anchors);
    free(origins);
    return ran;
}

// The instructions of a rebuilt binary come from a trace, with the choices in it that have been placed so
// far.
static bool trace_if_needed(struct relocator *relocator, struct error *error) {
    for (size_t i = 0; i < choice_count(relocator); i++) {
        struct candidates *candidates = &relocator->candidates[i];
        if (!candidates->made || candidates->best_first.count ||
            !candidates_need_trace(candidates, relocator->runner->driver->channel))
            continue;
        bool interrupts = choice_kind_has(candidates->saved->kind, CHOICE_INTERRUPTS);
        if (!try_guess(relocator, &(struct guess){0},
                       interrupts ? MODE_TRACE_INSTRUCTIONS : MODE_TRACE_CONFLICTS, error))
            return false;
        candidates_add(candidates, relocator->runner->driver, relocator->runner->symbols);
        if (!candidates->best_first.count)
            break; // The case is stale, whatever becomes of the others.
    }
    return true;
}

static char *explain_staleness(const struct relocator *relocator) {
    for (size_t i = 0; i < choice_count(relocator); i++) {
        const struct candidates *lost = &relocator->candidates[i];
        if (relocator->acted[i] || choice_lever(lost->saved->kind) == LEVER_NONE)
            continue;
        const struct frame *frame = lost->made ? story_own_frame(&lost->made->at) : NULL;
        char *reason = text_format("T%u's %s", lost->saved->thread, choice_kind_name(lost->saved->kind));
        if (frame && frame->function)
            text_append(&reason, " in %s", frame->function);
        if (frame && frame->file)
            text_append(&reason, " (%s:%d)", path_name(frame->file), frame->line);
        text_append(&reason, " has no place in this run");
        return reason;
    }
    return xstrdup("no run had all of its choices act in their places");
}

// A fault in the wrong place may have ended the run before it came to the right one.
static bool survey_without_faults(struct relocator *relocator, struct error *error) {
    struct plan plan = {0};
    struct outcome outcome = {0};
    bool works = true;
    plan_copy(&plan, relocator->saved);
    for (size_t i = plan.choices.count; i--;)
        if (choice_has_step(&plan.choices.items[i]) &&
            choice_lever(plan.choices.items[i].kind) != LEVER_SCHEDULE)
            plan_remove(&plan, i, 1);
    if (plan.choices.count < choice_count(relocator) &&
        (works = anchors_run(relocator->runner, &plan, NULL, relocator->runner->mode, &outcome, error)))
        survey(relocator);
    outcome_free(&outcome);
    plan_free(&plan);
    return works;
}

static bool search(struct relocator *relocator, struct relocation_budget budget, struct error *error) {
    double deadline = clock_seconds() + budget.seconds;
    struct plan plan = {0};
    struct outcome outcome;
    plan_copy(&plan, relocator->saved);
    bool works = anchors_run(relocator->runner, &plan, NULL, relocator->runner->mode, &outcome, error);
    if (works)
        take_outcome(relocator, &plan, &outcome);
    outcome_free(&outcome);
    plan_free(&plan);
    if (!works || relocator->result->fails)
        return works;
    survey(relocator);
    works = survey_without_faults(relocator, error) && trace_if_needed(relocator, error);
    struct guess guess = {0};
    for (size_t made = 0; works && !relocator->result->fails && relocator->result->runs < budget.runs &&
                          (!made || clock_seconds() < deadline) && next_guess(relocator, &guess);
         made++) {
        counter_add(&relocator->tried, hash_of(relocator, &guess));
        works = try_guess(relocator, &guess, relocator->runner->mode, error);
        // A choice may act in code that runs only once the earlier ones have.
        if (works && !relocator->result->fails && made + 1 < choice_count(relocator) && made < FEW_CHOICES)
            survey(relocator);
    }
    return works;
}

static void look_for_other_form(struct relocator *relocator) {
    struct relocation *result = relocator->result;
    struct runner unbound = *relocator->runner;
    unbound.statement = 0;
    for (size_t i = 0; i < relocator->others.count && !result->fails; i++) {
        struct plan *plan = &relocator->others.items[i];
        struct finding *other = confirm(&unbound, plan, NULL, (struct shrink_budget){0}, DESCRIBING_REPLAYS);
        if (other && same_cause(other, relocator->finding)) {
            result->fails = true;
            result->signature = xstrdup(other->signature);
            relocator->runner->statement = statement_hash(other->statement);
            plan_copy(&result->plan, plan);
        }
        finding_free(other);
    }
}

bool relocate(struct runner *runner, const struct finding *finding, const struct plan *plan,
              struct relocation_budget budget, struct relocation *relocation, struct error *error) {
    size_t count = plan->choices.count;
    struct relocator relocator = {
        runner,           finding, plan, relocation, xalloc((count + 1) * sizeof *relocator.candidates),
        xalloc(count + 1)};
    *relocation = (struct relocation){0};
    for (size_t i = 0; i < count; i++)
        relocator.candidates[i] =
            (struct candidates){&plan->choices.items[i], finding_choice(finding, &plan->choices.items[i])};
    runner->statement = statement_hash(finding->statement);
    bool works = search(&relocator, budget, error);
    if (works && budget.takes_other_forms)
        look_for_other_form(&relocator);
    if (works && !relocation->fails && !relocator.all_acted)
        relocation->stale_reason = explain_staleness(&relocator);
    for (size_t i = 0; i < count; i++)
        VEC_FREE(&relocator.candidates[i].best_first);
    free(relocator.candidates);
    free(relocator.acted);
    counter_free(&relocator.tried);
    VEC_EACH (other, &relocator.others)
        plan_free(other);
    VEC_FREE(&relocator.others);
    counter_free(&relocator.other_failures);
    return works;
}

bool relocate_to_own_process(struct runner *runner, struct plan *plan, const char *signature) {
    struct relocation relocation = {0};
    struct outcome outcome;
    struct error ignored;
    struct finding *finding = anchors_run(runner, plan, NULL, runner->mode, &outcome, &ignored) &&
                                      runner_recognizes(runner, &outcome, signature)
                                  ? describe_failure(runner->driver, plan, &outcome, runner->symbols)
                                  : NULL;
    outcome_free(&outcome);
    driver_stop(runner->driver);
    bool fails = finding && relocate(runner, finding, plan, OWN_PROCESS_BUDGET, &relocation, &ignored) &&
                 relocation.fails;
    if (fails)
        plan_copy(plan, &relocation.plan);
    relocation_free(&relocation);
    finding_free(finding);
    return fails;
}
