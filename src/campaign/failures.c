// What a campaign does with a run that failed.
#include "campaign/campaign_state.h"

#include "finding/case.h"
#include "finding/confirm.h"
#include "finding/describe.h"
#include "util/clock.h"
#include "util/text.h"

#include <math.h>
#include <string.h>

enum { MOST_ATTEMPTS = 4, SHRINK_RUNS = 300, SHRINK_SECONDS = 4, SLOW_REPLAYS = 2 };
#define SECONDS_FOR_A_BETTER_TAPE 5.0

static bool is_wanted(struct campaign *campaign, json_t *finding) {
    const struct campaign_options *options = &campaign->options;
    if (options->match) {
        struct crash_report report;
        bool matches = false;
        case_to_report(finding, &report);
        VEC_EACH (wanted, options->match)
            matches |= crash_reports_match(wanted, &report);
        crash_report_free(&report);
        json_object_set_new(finding, "matches", json_boolean(matches));
        campaign->summary.has_match |= matches;
        return matches;
    }
    return !options->until || strstr(json_get_text(finding, "message", ""), options->until) ||
           strstr(json_get_text(finding, "signature", ""), options->until);
}

static bool publish(struct campaign *campaign, json_t *finding, const struct plan *plan,
                    const struct plan *original, struct error *error) {
    campaign->is_over |= is_wanted(campaign, finding) && !campaign->options.keep_going;
    char *path = case_save(campaign->options.out, finding, campaign->target, plan, original, error);
    if (!path)
        return false;
    if (campaign->options.on_finding)
        campaign->options.on_finding(finding, path, campaign->options.context);
    json_t *brief = json_object(); // Stacks stay on disk, so that a long campaign's memory is flat.
    static const char *const members[] = {"kind",    "signature", "message",       "faults",
                                          "blame",   "first_run", "first_seconds", "replayed_seconds",
                                          "replays", "matches",   "strategy"};
    for (size_t i = 0; i < COUNT_OF(members); i++)
        if (json_object_get(finding, members[i]))
            json_object_set(brief, members[i], json_object_get(finding, members[i]));
    json_object_set_new(brief, "case", json_text(path));
    json_array_append_new(campaign->summary.findings, brief);
    free(path);
    return true;
}

bool failures_has_published(const struct campaign *campaign, const char *signature) {
    for (size_t i = 0; i < json_array_size(campaign->summary.findings); i++)
        if (text_equals(json_get_text(json_array_get(campaign->summary.findings, i), "signature", NULL),
                        signature))
            return true;
    return false;
}

static json_int_t replay_count(const json_t *finding, const char *which) {
    return json_get_integer(json_object_get(finding, "replays"), which, 0);
}

// Takes the finding.
static void hold_back(struct campaign *campaign, json_t *finding, const struct plan *plan,
                      const struct plan *original) {
    struct doubtful *held = NULL;
    VEC_EACH (each, &campaign->doubtful)
        if (json_equal(json_object_get(each->finding, "signature"), json_object_get(finding, "signature")))
            held = each;
    if (!held) {
        VEC_PUSH(&campaign->doubtful, (struct doubtful){0});
        held = &campaign->doubtful.items[campaign->doubtful.count - 1];
    } else if (replay_count(held->finding, "failed") >= replay_count(finding, "failed")) {
        json_decref(finding);
        return;
    }
    json_decref(held->finding);
    held->finding = finding;
    plan_copy(&held->plan, plan);
    plan_copy(&held->original, original);
    const struct campaign_options *options = &campaign->options;
    if (replay_count(finding, "failed") && !options->keep_going && !options->until && !options->match)
        campaign->deadline = fmin(campaign->deadline, clock_seconds() + SECONDS_FOR_A_BETTER_TAPE);
}

static json_t *with_first_sight(json_t *finding, const json_t *sight) {
    json_object_update(finding, (json_t *)sight);
    return finding;
}

// The crash cannot be replayed, so the search is aimed at its stack until a tape fails the same way.
static void take_stress_crash(struct campaign *campaign, const struct driver *driver,
                              const struct outcome *outcome, const json_t *sight) {
    json_t *finding = describe_failure(driver, &(struct plan){0}, outcome, campaign->symbols);
    json_object_set_new(finding, "replays", json_pack("{si si}", "failed", 0, "tried", 0));
    json_object_set_new(finding, "faults", levers_to_json(LEVER_BIT(LEVER_SCHEDULE)));
    hold_back(campaign, with_first_sight(finding, sight), &(struct plan){0}, &(struct plan){0});
    if (!campaign->options.aims) {
        aim_add_report(&campaign->stress_aims, &outcome->report);
        campaign_aim(campaign, &campaign->stress_aims, driver->channel);
    }
}

static bool examine(struct campaign *campaign, struct runner *runner, const struct plan *original,
                    const struct outcome *outcome, const json_t *sight, struct error *error) {
    struct plan plan = {0};
    char *signature = xstrdup(outcome->signature);
    bool is_slow = text_equals(outcome->report.kind, "timeout"), works = true;
    plan_copy(&plan, original);
    confirm_sharpen(runner, &plan, &signature, outcome->report.kind);
    json_t *finding = NULL;
    if (!failures_has_published(campaign, signature)) {
        if (campaign->options.on_failure)
            campaign->options.on_failure(signature, campaign->options.context);
        struct shrink_budget budget = {campaign->options.skip_shrinking || is_slow ? 0 : SHRINK_RUNS,
                                       SHRINK_SECONDS};
        finding = confirm(runner, &plan, signature, budget, is_slow ? SLOW_REPLAYS : CONFIRMING_REPLAYS);
        campaign->unconfirmed += !finding && !drivers_interrupted;
        if (!finding) // An earlier run may have spoiled something that the driver's runs share.
            driver_stop(runner->driver);
    }
    if (finding && replay_count(finding, "failed") == replay_count(finding, "tried")) {
        while (counter_add(&campaign->attempts, hash_text(outcome->signature)) < MOST_ATTEMPTS)
            continue;
        works = publish(campaign, with_first_sight(finding, sight), &plan, original, error);
        json_decref(finding);
        if (works && text_equals(outcome->report.kind, "data-race"))
            race_effects_search(campaign, outcome, &plan);
    } else if (finding && !kind_is_ordinary(outcome->report.kind) && !is_slow) {
        hold_back(campaign, with_first_sight(finding, sight), &plan, original);
    } else if (finding) { // An exception that comes and goes on one tape has its cause outside the run.
        campaign->unconfirmed++;
        json_decref(finding);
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
    if (failures_has_published(campaign, outcome->signature) ||
        counter_add(&campaign->attempts, hash_text(outcome->signature) + is_stress) >=
            (is_stress ? 1 : MOST_ATTEMPTS))
        return true;
    json_t *sight = json_pack("{sI sf ss}", "first_run", (json_int_t)campaign->summary.runs, "first_seconds",
                              driver->began + driver->seconds - campaign->options.began, "strategy",
                              search_strategy_name(campaign->search, proposal));
    struct plan original = {0};
    struct runner runner = campaign_runner(campaign, driver, proposal->mode);
    bool works = true;
    plan_copy(&original, &proposal->plan);
    plan_keep_used(&original, driver->channel);
    if (is_stress)
        take_stress_crash(campaign, driver, outcome, sight);
    else
        works = examine(campaign, &runner, &original, outcome, sight, error);
    plan_free(&original);
    json_decref(sight);
    return works;
}

bool failures_finish(struct campaign *campaign, struct error *error) {
    // Damage spreads in many ways, so a sure finding most likely has the same cause as these.
    bool has_sure = json_array_size(campaign->summary.findings), has_stress = false;
    VEC_EACH (held, &campaign->doubtful) {
        bool is_stress = !replay_count(held->finding, "failed");
        if (failures_has_published(campaign, json_get_text(held->finding, "signature", "")))
            continue;
        if ((has_sure && (is_stress || !campaign->options.keep_going)) || (is_stress && has_stress))
            summary_note(campaign, "Also seen, but not replayable: %s.",
                         json_get_text(held->finding, "signature", ""));
        else if (!publish(campaign, held->finding, &held->plan, &held->original, error))
            return false;
        has_stress |= is_stress;
    }
    return true;
}
