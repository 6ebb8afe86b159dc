#include "finding/runner.h"

#include "finding/describe.h"
#include "finding/run_stacks.h"
#include "util/clock.h"
#include "util/random.h"
#include "util/text.h"

#include <math.h>

enum { REPLAYS_ALONE = 2, REPLAYS_BEFORE_GIVING_UP = 3 };
// With a deadline, a target that is slow to start gets only as many replays as fit in this time.
#define REPLAY_SECONDS 5.0
#define LEAST_TRACE_SECONDS 2.0 // A trace is cut off at the deadline, but gets this long in any case.

uint64_t statement_hash(const char *statement) {
    return statement ? hash_text(statement) : 0;
}

bool runner_recognizes(const struct runner *runner, const struct outcome *outcome, const char *signature) {
    return outcome->signature && (!signature || text_equals(outcome->signature, signature)) &&
           (!runner->statement || !outcome->statement ||
            runner->statement == statement_hash(outcome->statement));
}

static bool finish_run(const struct runner *runner, struct driver *driver, struct outcome *outcome,
                       struct error *error) {
    while (driver->state == DRIVER_RUNNING && !drivers_interrupted)
        drivers_wait(driver, 1, 1);
    *outcome = (struct outcome){.verdict = VERDICT_LOST};
    if (driver->state == DRIVER_RUNNING)
        return fail(error, "interrupted");
    outcome_judge(outcome, driver, runner->symbols);
    if (runner->replays_notes && outcome->verdict == VERDICT_EXCUSED)
        outcome_sign(outcome, driver->channel, runner->symbols);
    if (outcome->verdict != VERDICT_LOST)
        return true;
    char *output = driver_output(driver);
    const char *problem = driver->channel->abilities.problem;
    fail(error, "%s: %.500s\n%.6000s", driver->target->label,
         problem[0] ? problem : "a process was killed from outside", output);
    free(output);
    driver_stop(driver);
    return false;
}

bool runner_run(struct runner *runner, const struct plan *plan, struct request request,
                struct outcome *outcome, struct error *error) {
    *outcome = (struct outcome){.verdict = VERDICT_LOST};
    if (runner->driver->state == DRIVER_STOPPED) {
        driver_stop(runner->driver);
        if (!driver_start(runner->driver, runner->target, 0, error))
            return false;
    }
    if (drivers_interrupted || !driver_await_ready(runner->driver, error))
        return drivers_interrupted ? fail(error, "interrupted") : false;
    request.stops_at_exception = runner->replays_notes;
    if (runner->deadline && request.mode == MODE_TRACE_CONFLICTS && request.seconds <= 0)
        request.seconds = fmax(runner->deadline - clock_seconds(), LEAST_TRACE_SECONDS);
    driver_begin_run(runner->driver, plan, request);
    while (runner->meanwhile && runner->driver->state == DRIVER_RUNNING && !drivers_interrupted)
        runner->meanwhile(runner->context, runner->driver);
    return finish_run(runner, runner->driver, outcome, error);
}

void plan_keep_used(struct plan *plan, const struct channel *channel) {
    bool used[MAX_CHOICES] = {false};
    for (uint32_t i = 0; i < channel->result.applied_count && i < MAX_CHOICES; i++)
        used[channel->applied[i].index % MAX_CHOICES] = true;
    size_t kept = 0;
    for (size_t i = 0; i < plan->choices.count; i++)
        if (used[i])
            plan->choices.items[kept++] = plan->choices.items[i];
    plan->choices.count = kept;
    if (plan->data.count > channel->result.data_used)
        plan->data.count = channel->result.data_used;
}

bool runner_fails_with(struct runner *runner, struct plan *plan, const char *signature) {
    struct outcome outcome;
    struct error ignored;
    bool fails = runner_run(runner, plan, (struct request){.mode = runner->mode}, &outcome, &ignored) &&
                 runner_recognizes(runner, &outcome, signature);
    if (fails)
        plan_keep_used(plan, runner->driver->channel);
    outcome_free(&outcome);
    return fails;
}

void replays_free(struct replays *replays) {
    finding_free(replays->finding);
    finding_free(replays->other);
    *replays = (struct replays){0};
}

// Returns the heap block that later replays should watch, or 0.
static uint64_t count_replay(struct replays *replays, struct runner *runner, const struct driver *driver,
                             const struct plan *plan, const struct outcome *outcome, const char *signature) {
    bool is_same = runner_recognizes(runner, outcome, signature);
    struct finding **described = is_same ? &replays->finding : &replays->other;
    if (!replays->tried++)
        replays->course = driver->channel->result.schedule_hash;
    replays->same_course += replays->course == driver->channel->result.schedule_hash;
    if (is_same && !replays->failed)
        replays->failed_at = driver->began + driver->seconds;
    replays->failed += is_same;
    replays->left_tape |= driver->channel->result.applied_count < plan->choices.count;
    if (outcome->signature &&
        (!*described || (driver->watch && channel_stack(driver->channel, STACK_ALLOCATED, -1) &&
                         !(*described)->memory.allocated))) {
        finding_free(*described);
        *described = describe_failure(driver, plan, outcome, runner->symbols);
        (*described)->rule = xstrdup(outcome->rule ? outcome->rule->name : NULL);
    }
    return is_same ? driver->channel->result.block : 0;
}

static bool start_fresh(struct runner *runner, struct driver *driver, uint64_t watch, struct error *error) {
    if (!runner->spare || runner->spare->state == DRIVER_STOPPED)
        return driver_start(driver, runner->target, watch, error);
    *driver = *runner->spare;
    *runner->spare = (struct driver){0};
    driver->began = clock_seconds(); // It may have waited for longer than a start is allowed to take.
    return true;
}

bool runner_replay(struct runner *runner, const struct plan *plan, const char *signature, int times,
                   bool gives_up, struct replays *replays, struct error *error) {
    struct driver *drivers = xalloc(runner->jobs * sizeof *drivers);
    uint64_t watch = 0;
    bool works = true;
    double deadline = runner->deadline ? fmin(runner->deadline, clock_seconds() + REPLAY_SECONDS) : INFINITY;
    *replays = (struct replays){0};
    while (works && replays->tried < times &&
           (replays->tried < REPLAYS_ALONE || clock_seconds() < deadline) &&
           !(gives_up && !replays->failed && replays->tried >= REPLAYS_BEFORE_GIVING_UP)) {
        // Runs side by side can collide over a file or a port. That must neither make a failure nor hide one.
        bool is_alone = replays->tried < REPLAYS_ALONE || !replays->failed ||
                        kind_has(replays->finding->kind.id, KIND_IS_ORDINARY);
        size_t left = (size_t)(times - replays->tried), batch = is_alone              ? 1
                                                                : left < runner->jobs ? left
                                                                                      : runner->jobs;
        for (size_t i = 0; i < batch; i++)
            works = works && start_fresh(runner, &drivers[i], watch, error);
        for (size_t i = 0; i < batch && (works = works && driver_await_ready(&drivers[i], error)); i++)
            driver_begin_run(&drivers[i], plan,
                             (struct request){.mode = runner->mode,
                                              .explain = true,
                                              .stops_at_exception = runner->replays_notes});
        for (size_t i = 0; i < batch; i++) {
            struct outcome outcome = {0};
            if ((works = works && finish_run(runner, &drivers[i], &outcome, error))) {
                uint64_t block = count_replay(replays, runner, &drivers[i], plan, &outcome, signature);
                watch = watch ? watch : block;
            }
            outcome_free(&outcome);
            driver_stop(&drivers[i]);
        }
    }
    free(drivers);
    return works;
}
