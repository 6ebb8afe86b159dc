// The first run, of the empty tape. It shows what the target is, and whether it works at all.
#include "campaign/campaign_state.h"

#include "campaign/leaks.h"
#include "exec/launch.h"
#include "util/clock.h"
#include "util/text.h"

#include <math.h>
#include <string.h>

enum { OTHER_SCHEDULES = 60, LEAST_STEP_LIMIT = 5000000 };

static bool settle_levers(struct campaign *campaign, const struct abilities *abilities, struct error *error) {
    struct target *target = campaign->target;
    campaign->summary.levers = target->levers;
    for (enum lever lever = 0; lever < LEVER_COUNT; lever++) {
        const char *obstacle =
            target->levers & LEVER_BIT(lever) ? lever_obstacle(lever, target, abilities) : NULL;
        if (obstacle && campaign->options.levers_were_named)
            return fail(error, "the %s lever cannot work here: %s", lever_name(lever), obstacle);
        if (obstacle && target->form != FORM_PROGRAM)
            summary_note(campaign, "The %s lever is off: %s.", lever_name(lever), obstacle);
        if (obstacle)
            campaign->summary.levers &= ~LEVER_BIT(lever);
    }
    if (abilities->is_too_new)
        summary_note(campaign,
                     "This CPython is newer than Jostle knows, so its private state is left alone: the GIL "
                     "changes hands at fewer points, and findings have no Python stacks.");
    else if (abilities->python && !abilities->free_threaded && !abilities->gil_checks)
        summary_note(campaign, "Jostle could not find this interpreter's GIL, so it changes hands at fewer "
                               "points than it could.");
    if (abilities->python && !abilities->python_stacks && !abilities->is_too_new)
        summary_note(campaign,
                     "Jostle could not find this interpreter's frames, so findings have no Python stacks.");
    if (target->fork_point != FORK_AFTER_IMPORT)
        summary_note(campaign,
                     "Each run repeats the imports, which is slower: they crash, or start processes "
                     "or threads that cannot be copied.");
    if (!launch_can_fix_addresses())
        summary_note(
            campaign,
            "Address randomization cannot be turned off here, so some findings may replay less reliably.");
    return true;
}

// An exception on the empty tape is a finding only if some other schedule passes.
static bool passes_otherwise(struct campaign *campaign, struct runner *runner, const struct result *failed) {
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
        outcome_free(&outcome);
    }
    plan_free(&plan);
    return passes;
}

static bool is_own_failure(struct campaign *campaign, struct runner *runner, const struct outcome *outcome,
                           struct error *error) {
    enum kind kind = outcome->report.kind_id;
    const char *label = campaign->target->label;
    if (outcome->verdict != VERDICT_FAILED)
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
        return false;
    char *output = driver_output(runner->driver);
    struct result *failed = xalloc(sizeof *failed);
    *failed = runner->driver->channel->result;
    size_t length = strlen(output), room = sizeof error->text - 1024;
    while (length && output[length - 1] == '\n')
        output[--length] = '\0';
    bool is_own = !passes_otherwise(campaign, runner, failed);
    campaign->summary.always_fails = is_own;
    if (is_own)
        fail(error, "%s fails on every run, with nothing injected, so fix that first: %s%s%s", label,
             outcome->report.message, length ? "\n" : "", output + (length > room ? length - room : 0));
    free(output);
    free(failed);
    return is_own;
}

static void create_search(struct campaign *campaign, const struct channel *channel) {
    const struct campaign_options *options = &campaign->options;
    const struct target *target = campaign->target;
    // Stress needs real parallelism, a function that can be called again, and no promise of repeatable runs.
    bool can_stress = channel->abilities.free_threaded && target->form == FORM_FUNCTION &&
                      options->jobs > 1 && target->sanitizer == SANITIZER_NONE;
    campaign->search = search_create(&(struct search_options){
        target->seed, campaign->summary.levers, target->focus.count > 0, can_stress, options->strategies,
        options->shard, options->shards, channel->abilities, .places = options->loans.places});
    if (options->seed_tape)
        search_add_seed(campaign->search, options->seed_tape);
}

bool baseline_run(struct campaign *campaign, struct error *error) {
    struct target *target = campaign->target;
    struct runner runner = campaign_runner(campaign, &campaign->drivers[0], MODE_PLAIN);
    struct proposal empty = {.is_root = true, .searcher = SIZE_MAX};
    struct outcome outcome;
    bool has_own_timeout = target->run_timeout > 0;
    if (!has_own_timeout)
        target->run_timeout = fmax(campaign->options.seconds < 600 ? campaign->options.seconds : 600, 10);
    bool works = runner_run(&runner, &empty.plan, (struct request){.explain = campaign->options.aims != NULL},
                            &outcome, error) &&
                 !is_own_failure(campaign, &runner, &outcome, error);
    if (works && campaign->options.aims) {
        campaign_aim(campaign, campaign->options.aims, runner.driver->channel);
        runner.driver->channel->aims = campaign->aims;
    }
    if (works &&
        (campaign->options.aims ||
         kind_has(outcome.report.kind_id, KIND_IS_ORDINARY))) { // The channel has other contents by now.
        outcome_free(&outcome);
        if (runner.driver->channel)
            memset(runner.driver->channel->site_cache, 0, sizeof runner.driver->channel->site_cache);
        works = runner_run(&runner, &empty.plan, (struct request){0}, &outcome, error);
    }
    if ((works = works && settle_levers(campaign, &runner.driver->channel->abilities, error))) {
        const struct channel *channel = runner.driver->channel;
        target->step_limit = LEAST_STEP_LIMIT + 100 * (channel->result.steps - channel->result.stalled_steps);
        if (!has_own_timeout)
            target->run_timeout =
                ceil(10 + 30 * fmax(runner.driver->seconds - channel->result.stalled_ms / 1000.0, 0));
        campaign->has_threads = channel->result.thread_count > 1;
        create_search(campaign, channel);
        summary_count_run(campaign, runner.driver, &outcome);
        search_observe(campaign->search, &empty, channel, outcome.verdict == VERDICT_FAILED);
        if (outcome.verdict == VERDICT_FAILED)
            works = failures_take(campaign, runner.driver, &empty, &outcome, error);
        else if (target->leaks)
            works = leaks_look(campaign, &runner, error);
    }
    outcome_free(&outcome);
    return works;
}
