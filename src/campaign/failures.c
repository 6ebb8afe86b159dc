// What a campaign does with a run that failed.
#include "campaign/campaign_state.h"

#include "campaign/causes.h"
#include "finding/case.h"
#include "finding/cause.h"
#include "finding/confirm.h"
#include "finding/describe.h"
#include "finding/relocate.h"
#include "util/clock.h"
#include "util/text.h"

#include <math.h>
#include <string.h>

enum { SHRINK_RUNS = 300, SHRINK_SECONDS = 4, SLOW_REPLAYS = 2 };
#define SECONDS_FOR_A_BETTER_TAPE 5.0
#define SECONDS_OF_GRACE 3.0 // for replays, after the campaign's own time

// Where and when the search came upon a failure.
struct first_seen {
    long run;
    double seconds;
    const char *strategy;
};

static void set_first_seen(struct finding *finding, struct first_seen seen) {
    finding->first_run = seen.run;
    finding->first_seconds = seen.seconds;
    finding->strategy = xstrdup(seen.strategy);
}

static bool is_wanted(struct campaign *campaign, struct finding *finding) {
    const struct campaign_options *options = &campaign->options;
    if (options->match) {
        struct crash_report report;
        bool matches = false;
        finding_to_report(finding, &report);
        VEC_EACH (wanted, options->match)
            matches |= crash_reports_match(wanted, &report);
        crash_report_free(&report);
        finding->matches = matches ? MAYBE_TRUE : MAYBE_FALSE;
        campaign->summary.has_match |= matches;
        return matches;
    }
    return !options->until || strstr(finding->message, options->until) ||
           strstr(finding->signature, options->until);
}

static bool publish(struct campaign *campaign, struct finding *finding, const struct plan *plan,
                    const struct plan *original, struct error *error) {
    const struct campaign_options *options = &campaign->options;
    // The user came to test an extension, and a bug of CPython's own says nothing about that.
    bool is_aside = finding->blame.owner == OWNER_CPYTHON && campaign->has_extensions && !options->until &&
                    !options->match;
    campaign->is_over |= is_wanted(campaign, finding) && !options->keep_going && !is_aside;
    if (is_aside && !options->keep_going)
        summary_note(campaign, "The search went on past the %s, which is CPython's own.", finding->signature);
    if (is_aside && finding->memory.freed && !campaign->target->leaks)
        summary_note(campaign, "CPython also uses a freed object when an extension has released a reference "
                               "that it did not own. --leaks looks for that.");
    if (!case_save(campaign->options.out, finding, campaign->target, plan, original, error))
        return false;
    if (campaign->options.on_finding)
        campaign->options.on_finding(finding, campaign->options.context);
    VEC_PUSH(&campaign->summary.findings, finding_brief(finding));
    return true;
}

static bool is_passed_over(const struct campaign *campaign, const char *signature) {
    const struct campaign_options *options = &campaign->options;
    return options->loans.is_known && options->loans.is_known(signature, options->context);
}

// The form that the user asked for gets a case of its own.
static bool is_absorbed(struct campaign *campaign, struct finding *finding) {
    const struct campaign_options *options = &campaign->options;
    bool had_match = campaign->summary.has_match;
    bool is_asked_for = (options->match || options->until) && is_wanted(campaign, finding) &&
                        !findings_find(&campaign->summary.findings, finding->signature);
    campaign->summary.has_match = had_match;
    if (is_asked_for || !causes_absorb(campaign, finding))
        return false;
    causes_settle(campaign, finding->signature, finding->statement);
    return true;
}

// Shrinks the plan, and spends a replay or two to learn whether its bug has a finding.
static bool is_known_bug(struct campaign *campaign, struct runner *runner, struct plan *plan,
                         const char *signature, struct shrink_budget *budget) {
    if (!causes_are_known(campaign))
        return false;
    struct plan shrunk = {0};
    plan_copy(&shrunk, plan);
    // A second replay watches the block that the first found at fault.
    int replays = runner->driver->channel && runner->driver->channel->result.block ? 2 : 1;
    struct finding *finding = confirm(runner, &shrunk, signature, *budget, replays);
    bool is_known = finding && is_absorbed(campaign, finding);
    if (finding) {
        plan_copy(plan, &shrunk);
        budget->runs = 0;
    }
    finding_free(finding);
    plan_free(&shrunk);
    return is_known;
}

// Takes the finding.
static void hold_back(struct campaign *campaign, struct finding *finding, const struct plan *plan,
                      const struct plan *original) {
    struct flaky *held = NULL;
    VEC_EACH (each, &campaign->flaky)
        if (same_cause(each->finding, finding))
            held = each;
    if (!held) {
        VEC_PUSH(&campaign->flaky, (struct flaky){0});
        held = &campaign->flaky.items[campaign->flaky.count - 1];
    } else if (held->finding->replays.failed >= finding->replays.failed) {
        finding_free(finding);
        return;
    }
    finding_free(held->finding);
    held->finding = finding;
    plan_copy(&held->plan, plan);
    plan_copy(&held->original, original);
    const struct campaign_options *options = &campaign->options;
    if (finding->replays.failed && !options->keep_going && !options->until && !options->match)
        campaign->deadline = fmin(campaign->deadline, clock_seconds() + SECONDS_FOR_A_BETTER_TAPE);
}

// The crash cannot be replayed, so the search is aimed at its stack until a tape fails the same way.
static void take_stress_crash(struct campaign *campaign, const struct driver *driver,
                              const struct outcome *outcome, struct first_seen seen) {
    struct finding *finding = describe_failure(driver, &(struct plan){0}, outcome, campaign->symbols);
    finding->replays = (struct replay_counts){0};
    finding->faults.levers = LEVER_BIT(LEVER_SCHEDULE);
    set_first_seen(finding, seen);
    hold_back(campaign, finding, &(struct plan){0}, &(struct plan){0});
    if (!campaign->options.aims) {
        aim_add_report(&campaign->stress_aims, &outcome->report);
        campaign_aim(campaign, &campaign->stress_aims, driver->channel);
    }
}

// Takes the finding, and gives it back unless a control shows that the target is not at fault.
static struct finding *controlled(struct campaign *campaign, struct runner *runner, struct finding *finding,
                                  const struct plan *plan) {
    if (control_clears(campaign, runner, finding)) {
        finding_free(finding);
        return NULL;
    }
    if (!plan_levers(plan) && !plan->data.count && runner->mode == MODE_PLAIN &&
        !kind_has(finding->kind.id, KIND_IS_LIMIT)) {
        struct replay_counts plain = control_without_jostle(campaign, finding->kind.id);
        finding->without_jostle = plain.tried ? plain : finding->without_jostle;
    }
    return finding;
}

// A failure that no new process repeats. An earlier run may have spoiled something that the driver's runs
// share.
static struct finding *unconfirmed(struct campaign *campaign, struct runner *runner) {
    if (drivers_interrupted)
        return NULL;
    if (!campaign->options.loans.drivers) // A suite searches such a test again by itself.
        control_check_drift(campaign, runner->driver);
    campaign->summary.unconfirmed += !campaign->starts_afresh && !campaign->is_over;
    driver_stop(runner->driver);
    return NULL;
}

// NULL if no new process repeats it. Both plans change if it does so only at other steps.
static struct finding *confirm_anew(struct campaign *campaign, struct runner *runner, struct plan *plan,
                                    struct plan *original, const char *signature, struct shrink_budget budget,
                                    bool is_slow) {
    int times = is_slow                     ? SLOW_REPLAYS
                : campaign->options.replays ? campaign->options.replays
                                            : CONFIRMING_REPLAYS;
    struct finding *finding = confirm(runner, plan, signature, budget, times);
    if (!finding && runner->driver->selection && !is_slow &&
        relocate_to_own_process(runner, plan, signature)) {
        plan_copy(original, plan);
        finding = confirm(runner, plan, signature, (struct shrink_budget){0}, times);
    }
    // The reserve loaded the target before the first run, so it shares whatever the runs have spoiled.
    if (finding && campaign->has_reserve && finding->replays.failed == 1 && finding->replays.tried > 1) {
        finding_free(finding);
        return NULL;
    }
    return finding;
}

static bool examine(struct campaign *campaign, struct runner *runner, struct plan *original,
                    const struct outcome *outcome, struct first_seen seen, struct error *error) {
    struct plan plan = {0};
    char *signature = xstrdup(outcome->signature);
    enum kind kind = outcome->report.kind_id;
    bool is_slow = kind == KIND_TIMEOUT, works = true;
    plan_copy(&plan, original);
    confirm_sharpen(runner, &plan, &signature, kind);
    struct finding *finding = NULL;
    if (!is_passed_over(campaign, signature)) {
        if (campaign->options.on_failure)
            campaign->options.on_failure(signature, campaign->options.context);
        struct shrink_budget budget = {
            campaign->options.skip_shrinking || is_slow ? 0 : SHRINK_RUNS,
            runner->deadline ? fmin(SHRINK_SECONDS, runner->deadline - SECONDS_OF_GRACE / 2 - clock_seconds())
                             : SHRINK_SECONDS};
        if (is_known_bug(campaign, runner, &plan, signature, &budget)) {
            causes_settle(campaign, outcome->signature, outcome->statement);
        } else {
            finding = confirm_anew(campaign, runner, &plan, original, signature, budget, is_slow);
            finding = finding ? controlled(campaign, runner, finding, &plan) : unconfirmed(campaign, runner);
            if (finding)
                set_first_seen(finding, seen);
        }
    }
    if (finding && finding->replays.failed == finding->replays.tried) {
        causes_settle(campaign, outcome->signature, outcome->statement);
        causes_settle(campaign, finding->signature, finding->statement);
        works = is_absorbed(campaign, finding) || publish(campaign, finding, &plan, original, error);
        finding_free(finding);
        if (works && kind == KIND_DATA_RACE)
            race_effects_search(campaign, outcome, &plan);
    } else if (finding && !kind_has(kind, KIND_IS_ORDINARY) && !is_slow) {
        hold_back(campaign, finding, &plan, original);
    } else if (finding) { // An exception that comes and goes on one tape has its cause outside the run.
        campaign->summary.unconfirmed++;
        finding_free(finding);
    }
    plan_free(&plan);
    free(signature);
    return works;
}

bool failures_take(struct campaign *campaign, struct driver *driver, const struct proposal *proposal,
                   const struct outcome *outcome, struct error *error) {
    bool is_stress = proposal->mode == MODE_STRESS,
         is_trace = proposal->mode == MODE_TRACE_CONFLICTS || proposal->mode == MODE_TRACE_INSTRUCTIONS;
    if (is_trace) { // Only native code can make a finding, so the tape gets a plain run.
        search_add_seed(campaign->search, &proposal->plan);
        return true;
    }
    if (is_passed_over(campaign, outcome->signature) ||
        (is_stress ? findings_find(&campaign->summary.findings, outcome->signature) ||
                         counter_add(&campaign->attempts, hash_text(outcome->signature))
                   : !causes_may_be_new(campaign, outcome, &proposal->plan, driver->channel)))
        return true;
    struct first_seen seen = {campaign->summary.record.runs,
                              driver->began + driver->seconds - campaign->options.began,
                              search_strategy_name(campaign->search, proposal)};
    struct plan original = {0};
    struct runner runner = campaign_runner(campaign, driver, proposal->mode);
    if (!campaign->options.runs && !campaign->options.times_only_search)
        runner.deadline = campaign->deadline + SECONDS_OF_GRACE;
    // Only then does the search outlive a finding. Bounded by runs, it must not depend on how long this
    // takes.
    const struct campaign_options *options = &campaign->options;
    if ((options->keep_going || options->until || options->match) && !options->runs && options->jobs > 1) {
        runner.meanwhile = campaign_search_meanwhile;
        runner.context = campaign;
    }
    bool works = true;
    runner.statement = statement_hash(outcome->statement);
    plan_copy(&original, &proposal->plan);
    plan_keep_used(&original, driver->channel);
    double began = clock_seconds();
    if (is_stress)
        take_stress_crash(campaign, driver, outcome, seen);
    else
        works = examine(campaign, &runner, &original, outcome, seen, error);
    double seconds = clock_seconds() - began;
    campaign->summary.confirming_seconds += seconds;
    campaign->deadline += campaign->options.times_only_search ? seconds : 0;
    plan_free(&original);
    return works;
}

bool failures_finish(struct campaign *campaign, struct error *error) {
    // Damage spreads in many ways, so a sure finding most likely has the same cause as these.
    bool has_sure = campaign->summary.findings.count, has_stress = false;
    VEC_EACH (held, &campaign->flaky) {
        bool is_stress = !held->finding->replays.failed;
        if (is_absorbed(campaign, held->finding))
            continue;
        if ((has_sure && (is_stress || !campaign->options.keep_going)) || (is_stress && has_stress))
            summary_note(campaign, "Also seen, but not replayable: %s.", held->finding->signature);
        else if (!publish(campaign, held->finding, &held->plan, &held->original, error))
            return false;
        has_stress |= is_stress;
    }
    return true;
}
