// Controls. A replay shows only that Jostle repeats itself. These runs, with nothing injected or with no
// Jostle at all, show whether a failure is the target's, and whether the search still tests what it began
// with.
#include "campaign/campaign_state.h"

#include "campaign/changed_files.h"
#include "exec/plain_run.h"
#include "util/clock.h"
#include "util/text.h"

enum {
    PLAIN_RUNS = 3,
    LEAST_STEPS = 100, // Shorter runs vary too much to compare.
    STEPS_SHARE = 4,   // A run with fewer than one in this many of the first run's steps does something else.
};
#define LEAST_PLAIN_SECONDS 1.0

struct replay_counts control_without_jostle(const struct campaign *campaign, enum kind kind) {
    struct replay_counts counts = {0};
    double seconds = LEAST_PLAIN_SECONDS + 2 * campaign->first.seconds;
    for (enum plain_ending ending = PLAIN_PASSED; ending == PLAIN_PASSED && counts.tried < PLAIN_RUNS;) {
        ending = plain_run(campaign->target, seconds);
        // Real sleeps take longer than virtual ones, so being late shows nothing unless the failure is a
        // hang.
        bool fails = ending == PLAIN_FAILED || (ending == PLAIN_TIMED_OUT && kind_has(kind, KIND_IS_HANG));
        counts.failed += fails;
        counts.tried += fails || ending == PLAIN_PASSED;
    }
    return counts;
}

bool control_fails_on_poison(const struct campaign *campaign) {
    struct target poisoned;
    target_copy(&poisoned, campaign->target);
    words_add(&poisoned.env, "PYTHONMALLOC=debug");
    words_add(&poisoned.env, "MALLOC_PERTURB_=221");
    bool fails = plain_run(&poisoned, LEAST_PLAIN_SECONDS + 2 * campaign->first.seconds) == PLAIN_FAILED;
    target_free(&poisoned);
    return fails;
}

// Takes `what`, which says how runs now differ from the first.
static void end_for_outside_change(struct campaign *campaign, char *what, char *files) {
    text_append(&what, ". Something outside the process has changed");
    if (files)
        text_append(&what, ", perhaps what earlier runs left: %s", files);
    if (files)
        text_append(&what, ". Every run starts with the same clock, and with what the imports drew to seed "
                           "`random`, so names made from those repeat");
    text_append(&what, ". Let each call set up what it needs, in a temporary folder");
    summary_tested_nothing(campaign, "%s", what);
    campaign->is_over = true;
    free(files);
    free(what);
}

static char *files_changed(const struct campaign *campaign) {
    return changed_files(campaign->target->folder, campaign->began_at, campaign->options.out);
}

bool control_clears(struct campaign *campaign, struct runner *runner, const struct finding *finding) {
    if (!campaign->first.has_passed || runner->mode == MODE_LEAKS)
        return false;
    struct replays control;
    struct error ignored;
    runner_replay(runner, &(struct plan){0}, NULL, 1, false, &control, &ignored);
    const struct finding *failure = control.finding;
    char *files = failure ? files_changed(campaign) : NULL;
    // A crash is a bug wherever it comes from, unless leftovers alone bring it about.
    bool clears = failure && (kind_has(finding->kind.id, KIND_IS_ORDINARY | KIND_IS_HANG) ||
                              (files && text_equals(failure->signature, finding->signature)));
    if (clears)
        end_for_outside_change(
            campaign,
            text_format("the first run passed, but with nothing injected it now fails in a new "
                        "process (%.300s)",
                        failure->message),
            files);
    else
        free(files);
    replays_free(&control);
    return clears;
}

static bool does_less(const struct campaign *campaign, const struct result *result) {
    const struct first_run *first = &campaign->first;
    return (first->threads > 1 && result->thread_count <= first->threads / 2) ||
           (first->steps >= LEAST_STEPS && result->steps < first->steps / STEPS_SHARE);
}

// Whether the empty tape now fails, or does less than it did.
static bool has_drifted(struct campaign *campaign, struct driver *driver) {
    struct runner runner = campaign_runner(campaign, driver, MODE_PLAIN);
    struct outcome outcome;
    struct error ignored;
    bool drifted = runner_run(&runner, &(struct plan){0}, (struct request){0}, &outcome, &ignored) &&
                   (outcome.verdict == VERDICT_FAILED || does_less(campaign, &driver->channel->result));
    outcome_free(&outcome);
    return drifted;
}

// The first run may have used up what the imports had prepared. If doing them again for each run helps, the
// search starts afresh in that way.
static bool repeat_imports(struct campaign *campaign) {
    struct target *target = campaign->target;
    if (target->form == FORM_PROGRAM || target->fork_point != FORK_AFTER_IMPORT ||
        campaign->options.loans.drivers)
        return false;
    target->fork_point = FORK_BEFORE_IMPORT;
    target->run_timeout += RUN_TIMEOUT_FACTOR * campaign->first.seconds;
    target->step_limit = 0;
    campaign_stop_drivers(campaign);
    for (int run = 0; run < 2; run++)
        if (has_drifted(campaign, campaign->drivers))
            return false;
    campaign->uses_up_imports = campaign->starts_afresh = true;
    return true;
}

void control_check_drift(struct campaign *campaign, struct driver *driver) {
    if (!campaign->first.has_passed || !has_drifted(campaign, driver))
        return;
    const struct result *now = &driver->channel->result;
    char *what = now->kind || now->status
                     ? text_format("the first run passed, but with nothing injected a run now fails (%.300s)",
                                   now->kind ? now->message : "a non-zero exit status")
                     : text_format("the first run took %llu steps on %u threads, but with nothing injected a "
                                   "run now takes %llu on %u",
                                   (unsigned long long)campaign->first.steps, campaign->first.threads,
                                   (unsigned long long)now->steps, now->thread_count);
    if (repeat_imports(campaign))
        free(what);
    else
        end_for_outside_change(campaign, what, files_changed(campaign));
}

bool control_is_due(struct campaign *campaign, const struct proposal *proposal,
                    const struct channel *channel) {
    bool is_comparable = proposal->mode == MODE_PLAIN && !(channel->result.excuses & ALL_LEVERS);
    if (!is_comparable || !does_less(campaign, &channel->result))
        return false;
    // A schedule may rightly take a shorter path, so the checks grow rarer.
    long suspects = ++campaign->short_runs;
    return !(suspects & (suspects - 1));
}
