// A data race may only lose a count, or it may crash. After TSan reports one, a short second campaign lets
// races pass, and aims the schedule at the two accesses to see which.
#include "campaign/campaign_state.h"

#include "util/clock.h"

#include <math.h>

enum { MOST_RUNS = 400 };
#define MOST_SECONDS 10.0

static void pass_finding_on(const struct finding *finding, void *context) {
    struct campaign *parent = context;
    if (findings_find(&parent->summary.findings, finding->signature))
        return;
    VEC_PUSH(&parent->summary.findings, finding_brief(finding));
    if (parent->options.on_finding)
        parent->options.on_finding(finding, parent->options.context);
}

void race_effects_search(struct campaign *parent, const struct outcome *race, const struct plan *plan) {
    struct target target;
    struct aim_list aims = {0};
    struct error error;
    // A campaign that is bounded by its runs does not look at the clock.
    double seconds = parent->options.runs ? parent->options.seconds
                                          : fmin(parent->deadline - clock_seconds(), MOST_SECONDS);
    if (seconds <= 0)
        return;
    aim_add_report(&aims, &race->report);
    struct campaign_options options = {
        .began = clock_seconds(),
        .seconds = seconds,
        .runs = parent->options.runs && parent->options.runs < MOST_RUNS ? parent->options.runs : MOST_RUNS,
        .jobs = parent->options.jobs,
        .skip_shrinking = parent->options.skip_shrinking,
        .out = parent->options.out,
        .aims = &aims,
        .seed_tape = plan,
        .on_finding = pass_finding_on,
        .context = parent};
    target_copy(&target, parent->target);
    target.tolerates_races = true;
    target.leaks = false;
    target.levers = LEVER_BIT(LEVER_SCHEDULE) | plan_levers(plan);
    struct campaign *campaign = campaign_create(&target, &options);
    bool works = campaign_run(campaign, &error);
    if (campaign->summary.findings.count)
        summary_note(parent, "With races let pass, a search aimed at the %s found: %s.", race->signature,
                     campaign->summary.findings.items[0]->signature);
    else if (works)
        summary_note(parent, "The %s led to no other failure in %ld runs that were aimed at it.",
                     race->signature, campaign->summary.record.runs);
    campaign_free(campaign);
    target_free(&target);
    aim_list_free(&aims);
}
