#include "campaign/leaks.h"

#include "util/clock.h"

// One failed allocation at each site in the native code under test. The run then fails it in every call, so a
// site that only the first call reaches is left out.
static void list_error_paths(struct campaign *campaign, const struct channel *channel, struct plan *paths) {
    unsigned wanted = EVENT_ALLOCATES | (campaign->target->focus.count ? EVENT_FOCUS : EVENT_EXTENSION);
    struct counter visits = {0};
    for (const struct event *event = channel->events; event < channel->events + channel_event_count(channel);
         event++) {
        if ((event->flags & wanted) != wanted || counter_add(&visits, event->site) != 1)
            continue;
        if (paths->choices.count == MAX_ERROR_PATHS)
            campaign->summary.record.tested.losses.of[LIMIT_ERROR_PATHS]++;
        else
            plan_add(paths, (struct choice){CHOICE_ALLOC, event->thread, .step = event->step});
    }
    counter_free(&visits);
}

// If the run passes and `paths` is not NULL, lists its error paths there.
static bool try_tape(struct campaign *campaign, struct runner *runner, const struct proposal *proposal,
                     struct plan *paths, struct error *error) {
    struct outcome outcome;
    bool works = runner_run(runner, &proposal->plan, (struct request){.mode = MODE_LEAKS}, &outcome, error);
    bool failed = works && outcome.verdict == VERDICT_FAILED;
    if (failed && !kind_has(outcome.report.kind_id, KIND_IS_ORDINARY))
        works = failures_take(campaign, runner->driver, proposal, &outcome, error);
    else if (failed && paths)
        summary_note(campaign, "Leaks were not checked: the function fails when it is called again (%s).",
                     outcome.report.message);
    else if (works && paths && (campaign->summary.levers & LEVER_BIT(LEVER_ALLOC)))
        list_error_paths(campaign, runner->driver->channel, paths);
    outcome_free(&outcome);
    return works;
}

bool leaks_look(struct campaign *campaign, struct runner *runner, struct error *error) {
    struct proposal proposal = {.mode = MODE_LEAKS, .searcher = SIZE_MAX};
    struct plan paths = {0};
    bool works = try_tape(campaign, runner, &proposal, &paths, error);
    double give_up = (clock_seconds() + campaign->deadline) / 2; // The search needs time too.
    VEC_EACH (path, &paths.choices) {
        if (!works || campaign->is_over || drivers_interrupted)
            break;
        proposal.plan.choices.count = 0;
        plan_add(&proposal.plan, *path);
        if (clock_seconds() < give_up)
            works = try_tape(campaign, runner, &proposal, NULL, error);
        else
            campaign->summary.record.tested.losses.of[LIMIT_ERROR_PATHS]++;
    }
    plan_free(&proposal.plan);
    plan_free(&paths);
    return works;
}
