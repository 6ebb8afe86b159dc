// The first run, of the empty tape. It shows what the target is, and whether it works at all.
#include "campaign/campaign_state.h"

#include "campaign/leaks.h"
#include "campaign/short_waits.h"
#include "exec/launch.h"
#include "util/clock.h"
#include "util/text.h"

#include <math.h>
#include <string.h>

enum { OTHER_SCHEDULES = 60, LEAST_STEP_LIMIT = 5000000 };

static void name_missing_abilities(struct campaign *campaign, const struct abilities *abilities) {
    if (abilities->is_too_new)
        summary_unavailable(
            campaign, "This CPython is newer than Jostle knows, so its private state is left alone: the GIL "
                      "changes hands at fewer points, and findings have no Python stacks.");
    else if (abilities->python && !abilities->free_threaded && !abilities->gil_checks)
        summary_unavailable(campaign,
                            "Jostle could not find this interpreter's GIL, so it changes hands at fewer "
                            "points than it could.");
    if (abilities->python && !abilities->python_stacks && !abilities->is_too_new)
        summary_unavailable(
            campaign, "Jostle could not find this interpreter's frames, so findings have no Python stacks.");
    if (campaign->first.threads < 2 || !(campaign->summary.levers & LEVER_BIT(LEVER_SCHEDULE)))
        return;
    if (!abilities->can_preempt)
        summary_unavailable(campaign,
                            "This Jostle was built without Zydis, so in uninstrumented code threads "
                            "are stopped only at calls, and no store is held back.");
    else if (!abilities->can_hold_stores)
        summary_unavailable(campaign, "Store buffers are modelled only on x86-64, so a missing fence is not "
                                      "looked for on this processor.");
}

static bool settle_levers(struct campaign *campaign, const struct abilities *abilities, struct error *error) {
    struct target *target = campaign->target;
    campaign->summary.levers = target->levers;
    for (enum lever lever = 0; lever < LEVER_COUNT; lever++) {
        const char *obstacle =
            target->levers & LEVER_BIT(lever) ? lever_obstacle(lever, target, abilities) : NULL;
        if (obstacle && campaign->options.levers_were_named)
            return fail(error, "the %s lever cannot work here: %s", lever_name(lever), obstacle);
        if (obstacle && target->form != FORM_PROGRAM)
            summary_unavailable(campaign, "The %s lever is off: %s.", lever_name(lever), obstacle);
        if (obstacle)
            campaign->summary.levers &= ~LEVER_BIT(lever);
    }
    name_missing_abilities(campaign, abilities);
    if (campaign->uses_up_imports)
        summary_note(campaign,
                     "Each run repeats the imports, which is slower: the first run used up something "
                     "that they had set up outside the process.");
    else if (target->fork_point != FORK_AFTER_IMPORT)
        summary_note(campaign,
                     "Each run repeats the imports, which is slower: they crash, or start processes "
                     "or threads that cannot be copied.");
    if (!launch_can_fix_addresses())
        summary_note(
            campaign,
            "Address randomization cannot be turned off here, so some findings may replay less reliably.");
    return true;
}

// An exception on the empty tape is a finding only if some other schedule passes. Counts their exit statuses.
static bool passes_otherwise(struct campaign *campaign, struct runner *runner, const struct result *failed,
                             unsigned exits[UINT8_MAX + 1]) {
    struct random random = {campaign->target->seed};
    struct plan plan = {0};
    struct error ignored;
    bool passes = false;
    uint32_t threads =
        failed->thread_count < MAX_COUNTED_THREADS ? failed->thread_count : MAX_COUNTED_THREADS;
    double give_up = clock_seconds() + 5;
    for (uint32_t run = 0; threads > 1 && run < OTHER_SCHEDULES && !passes && clock_seconds() < give_up;
         run++) {
        uint16_t thread = (uint16_t)(run % threads);
        struct outcome outcome;
        plan.choices.count = 0;
        plan_add(&plan, (struct choice){
                            CHOICE_PAUSE, thread,
                            .step = run < threads
                                        ? 0
                                        : (uint32_t)random_below(&random, failed->thread_steps[thread] + 1)});
        passes = runner_run(runner, &plan, (struct request){0}, &outcome, &ignored) &&
                 outcome.verdict == VERDICT_PASSED;
        if (outcome.report.kind_id == KIND_EXIT)
            exits[WEXITSTATUS(runner->driver->channel->result.status)]++;
        outcome_free(&outcome);
    }
    plan_free(&plan);
    return passes;
}

// A native program need not mean anything by its status, as when `main` returns nothing.
static bool adopt_usual_status(struct campaign *campaign, const unsigned exits[UINT8_MAX + 1]) {
    uint8_t usual = 0;
    for (int status = 1; status <= UINT8_MAX; status++)
        usual = exits[status] > (usual ? exits[usual] : 0) ? (uint8_t)status : usual;
    if ((campaign->target->usual.status = usual))
        summary_note(
            campaign,
            "The program exits with status %d whatever the schedule, so that counts as a pass. If it "
            "means a failure, fix that first.",
            usual);
    return usual;
}

static const char ONLY_UNDER_JOSTLE[] =
    " passes without Jostle, but fails on every run under it, with nothing injected. So it depends on "
    "something that "
    "Jostle changes, such as the clock, and cannot be tested as it is (see docs/limits.md): ";

static bool passes_without_jostle(const struct campaign *campaign, enum kind kind) {
    struct replay_counts plain =
        campaign->options.loans.drivers ? (struct replay_counts){0} : control_without_jostle(campaign, kind);
    return plain.tried && !plain.failed;
}

// With one thread no schedule can be the cause. Damage to memory still can be, since Jostle's heap shows what
// another hides.
static bool is_jostles_doing(const struct campaign *campaign, const struct channel *channel,
                             const struct outcome *outcome, struct error *error) {
    enum kind kind = outcome->report.kind_id;
    bool is_behaviour = kind_has(kind, KIND_IS_HANG) || kind == KIND_ARITHMETIC_ERROR ||
                        kind == KIND_ASSERTION || (outcome->facts & FACT_OWN_ABORT);
    if (!is_behaviour || channel->result.thread_count > 1 || !passes_without_jostle(campaign, kind) ||
        control_fails_on_poison(campaign))
        return false;
    return !fail(error, "%s%s%s", campaign->target->label, ONLY_UNDER_JOSTLE, outcome->report.message);
}

static bool is_own_failure(struct campaign *campaign, struct runner *runner, const struct outcome *outcome,
                           struct error *error) {
    enum kind kind = outcome->report.kind_id;
    const char *label = campaign->target->label;
    // An early timeout is no excuse for an exception that every schedule raises.
    bool is_after_timeout =
        outcome->rule && (outcome->rule->all_facts & FACT_EARLY_TIMEOUT) && kind_has(kind, KIND_IS_ORDINARY);
    if (outcome->verdict != VERDICT_FAILED && !is_after_timeout)
        return false;
    if (kind_has(kind, KIND_IS_LIMIT)) {
        const struct frame *frame = outcome->report.python.items;
        fail(error, "%s: with nothing injected, %s. Give Jostle a smaller scenario, or raise the limit",
             label, outcome->report.message);
        if (frame)
            fail(error, "%s. It was in %s (%s:%d)", error->text, frame->function, frame->file, frame->line);
        return true;
    }
    if (kind == KIND_ABORT && strstr(outcome->report.message, "incompatible ASan runtimes"))
        return !fail(error, "%s", driver_gcc_advice);
    if (!kind_has(kind, KIND_IS_ORDINARY))
        return is_jostles_doing(campaign, runner->driver->channel, outcome, error);
    char *output = driver_output(runner->driver);
    struct result *failed = xalloc(sizeof *failed);
    *failed = runner->driver->channel->result;
    size_t length = strlen(output), room = sizeof error->text - 1024;
    while (length && output[length - 1] == '\n')
        output[--length] = '\0';
    bool is_native = !runner->driver->channel->abilities.python;
    unsigned exits[UINT8_MAX + 1] = {0};
    bool is_own = !passes_otherwise(campaign, runner, failed, exits),
         needs_jostle = is_own && passes_without_jostle(campaign, kind);
    if (is_own && !needs_jostle && is_native && adopt_usual_status(campaign, exits))
        is_own = false;
    campaign->summary.always_fails = is_own;
    if (needs_jostle)
        fail(error, "%s%s%s%s%s", label, ONLY_UNDER_JOSTLE, outcome->report.message, length ? "\n" : "",
             output + (length > room ? length - room : 0));
    else if (is_own)
        fail(error, "%s fails on every run, with nothing injected, so fix that first: %s%s%s", label,
             outcome->report.message, length ? "\n" : "", output + (length > room ? length - room : 0));
    free(output);
    free(failed);
    return is_own;
}

static struct choice guard_pages = {.kind = CHOICE_HEAP, .value = HEAP_GUARD};

// A read of freed memory gets poison, which may upset the target in any way on every run. Guard pages tell.
static bool is_misuse(struct campaign *campaign, struct runner *runner, enum kind kind) {
    const struct channel *channel = runner->driver->channel;
    if (kind_has(kind, KIND_IS_LIMIT) || campaign->options.loans.drivers || !channel ||
        !channel->abilities.own_heap)
        return false;
    struct outcome outcome;
    struct error ignored;
    bool shows =
        runner_run(runner, &(struct plan){{&guard_pages, 1}}, (struct request){0}, &outcome, &ignored) &&
        outcome.verdict == VERDICT_FAILED && runner->driver->channel->result.block;
    campaign->summary.always_fails &= !shows;
    outcome_free(&outcome);
    return shows;
}

// Every other run would only show its effects, so the search ends with it.
static bool take_misuse(struct campaign *campaign, struct runner *runner, struct error *error) {
    struct proposal guarded = {.plan = {{&guard_pages, 1}}, .is_root = true, .searcher = SIZE_MAX};
    struct outcome outcome;
    bool works = runner_run(runner, &guarded.plan, (struct request){0}, &outcome, error) &&
                 (outcome.verdict != VERDICT_FAILED ||
                  failures_take(campaign, runner->driver, &guarded, &outcome, error));
    campaign->is_over |= campaign->summary.findings.count > 0;
    outcome_free(&outcome);
    return works;
}

static void create_search(struct campaign *campaign, const struct channel *channel, double run_seconds) {
    const struct campaign_options *options = &campaign->options;
    const struct target *target = campaign->target;
    // Stress needs real parallelism, a function that can be called again, and no promise of repeatable runs.
    bool can_stress = channel->abilities.free_threaded && target->form == FORM_FUNCTION &&
                      options->jobs > 1 && target->sanitizer == SANITIZER_NONE;
    campaign->search = search_create(&(struct search_options){
        target->seed, campaign->summary.levers, target->focus.count > 0, can_stress, options->strategies,
        options->shard, options->shards, channel->abilities, .seconds = options->runs ? 0 : options->seconds,
        .baseline_seconds = run_seconds, .places = options->loans.places});
    if (options->seed_tape)
        search_add_seed(campaign->search, options->seed_tape);
}

static void learn_from_first_run(struct campaign *campaign, const struct channel *channel,
                                 const struct outcome *outcome, double seconds) {
    struct target *target = campaign->target;
    const struct result *result = &channel->result;
    campaign->first =
        (struct first_run){outcome->verdict == VERDICT_PASSED, result->thread_count, result->steps, seconds};
    campaign->has_extensions = tested_take_binaries(campaign, channel) && channel->abilities.python;
    target->usual.keeps_to_extensions =
        campaign->has_extensions && !target->focus.count && !(target->named_levers & LEVER_BIT(LEVER_ALLOC));
    target->usual.timeouts = campaign->first.has_passed ? result->timeouts : (struct site_set){0};
    target->usual.lock_habits = result->lock_habits;
    if (result->lock_habits.count)
        summary_note(campaign,
                     "With nothing injected, %.*s. That is a finding only with --focus on that library.",
                     (int)sizeof result->lock_habit, result->lock_habit);
}

bool baseline_run(struct campaign *campaign, struct error *error) {
    struct target *target = campaign->target;
    struct runner runner = campaign_runner(campaign, &campaign->drivers[0], MODE_PLAIN);
    struct proposal empty = {.is_root = true, .searcher = SIZE_MAX};
    struct outcome outcome;
    bool has_own_timeout = target->run_timeout > 0;
    if (!has_own_timeout)
        target->run_timeout = fmax(campaign->options.seconds < 600 ? campaign->options.seconds : 600, 10);
    double began = clock_seconds();
    bool works = short_waits_first_run(campaign, &runner,
                                       (struct request){.lists_modules = true, .stops_at_exception = true},
                                       &outcome, error);
    if (works)
        learn_from_first_run(campaign, runner.driver->channel, &outcome, clock_seconds() - began);
    bool is_refused = works && is_own_failure(campaign, &runner, &outcome, error);
    bool has_misuse = is_refused && is_misuse(campaign, &runner, outcome.report.kind_id);
    works = works && (!is_refused || has_misuse);
    if (works && campaign->options.aims) {
        campaign_aim(campaign, campaign->options.aims, runner.driver->channel);
        runner.driver->channel->aims = campaign->aims;
    }
    if (works &&
        (campaign->options.aims || has_misuse ||
         kind_has(outcome.report.kind_id, KIND_IS_ORDINARY))) { // The channel has other contents by now.
        outcome_free(&outcome);
        if (runner.driver->channel)
            memset(runner.driver->channel->site_cache, 0, sizeof runner.driver->channel->site_cache);
        works = runner_run(&runner, &empty.plan, (struct request){0}, &outcome, error);
        campaign->first.has_passed |= target->usual.status && outcome.verdict == VERDICT_PASSED;
    }
    if ((works = works && settle_levers(campaign, &runner.driver->channel->abilities, error))) {
        const struct channel *channel = runner.driver->channel;
        target->step_limit = LEAST_STEP_LIMIT + 100 * (channel->result.steps - channel->result.stalled_steps);
        if (!has_own_timeout)
            target->run_timeout =
                ceil(10 + RUN_TIMEOUT_FACTOR *
                              fmax(runner.driver->seconds - channel->result.stalled_ms / 1000.0, 0));
        campaign->has_threads = channel->result.thread_count > 1;
        create_search(campaign, channel, runner.driver->seconds);
        summary_count_run(campaign, runner.driver, outcome.verdict);
        search_observe(campaign->search, &empty, channel, outcome.verdict == VERDICT_FAILED);
        if (has_misuse)
            works = take_misuse(campaign, &runner, error);
        else if (outcome.verdict == VERDICT_FAILED)
            works = failures_take(campaign, runner.driver, &empty, &outcome, error);
        else if (target->leaks)
            works = leaks_look(campaign, &runner, error);
    }
    outcome_free(&outcome);
    return works;
}
