#include "campaign/short_waits.h"

static bool run_with(struct target *target, enum waits waits, struct runner *runner, struct request request,
                     struct outcome *outcome, struct error *error) {
    outcome_free(outcome);
    target->waits = waits;
    target->empty_tape = (struct reference_run){0}; // It takes another course now.
    return runner_run(runner, &(struct plan){0}, request, outcome, error);
}

// Loops that a wait ends are over soon when it is cut short. Loops with work to finish take as long as ever,
// and an exception may mean that the target counted on the whole wait.
static bool try_short_waits(struct target *target, struct runner *runner, struct request request,
                            struct outcome *outcome, struct error *error) {
    uint64_t limit = target->step_limit;
    target->step_limit = runner->driver->channel->result.steps;
    bool works = run_with(target, WAITS_SHORT, runner, request, outcome, error);
    target->step_limit = limit;
    enum kind kind = outcome->report.kind_id;
    bool ended = kind != KIND_LIVELOCK && !kind_has(kind, KIND_IS_LIMIT);
    bool raised = kind_has(kind, KIND_IS_ORDINARY) || outcome->verdict == VERDICT_EXCUSED;
    if (works && (!ended || raised)) {
        works = run_with(target, WAITS_WHOLE, runner, request, outcome, error);
        if (!ended || outcome->report.kind_id != KIND_TIMEOUT)
            return works;
    }
    return works && run_with(target, WAITS_SHORT, runner, request, outcome, error);
}

bool short_waits_first_run(struct campaign *campaign, struct runner *runner, struct request request,
                           struct outcome *outcome, struct error *error) {
    struct target *target = campaign->target;
    *outcome = (struct outcome){0};
    bool works = run_with(target, WAITS_ON_TRIAL, runner, request, outcome, error);
    target->waits = WAITS_WHOLE;
    if (works && runner->driver->channel && runner->driver->channel->result.wants_short_waits)
        works = try_short_waits(target, runner, request, outcome, error);
    if (works && target->waits == WAITS_SHORT)
        summary_note(campaign,
                     "Threads loop until some time has passed, so time passes faster whenever they only "
                     "repeat themselves. They make fewer rounds than in a plain run.");
    return works;
}
