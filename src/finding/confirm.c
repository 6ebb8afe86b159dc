#include "finding/confirm.h"

#include "finding/story.h"
#include "util/text.h"

// Replays draw the failed run's random bytes, unless what that run left under a random name is now in their
// way.
static void pin_random_bytes(struct runner *runner, struct plan *plan, const char *signature) {
    const struct channel *channel = runner->driver->channel;
    if (!channel || !channel->result.random_key || plan_find(plan, CHOICE_RANDOM))
        return;
    struct plan pinned = {0};
    plan_copy(&pinned, plan);
    plan_add(&pinned, choice_pinning(channel->result.random_key));
    if (runner_fails_with(runner, &pinned, signature))
        plan_copy(plan, &pinned);
    plan_free(&pinned);
}

void confirm_sharpen(struct runner *runner, struct plan *plan, char **signature, enum kind kind) {
    if (kind != KIND_TIMEOUT)
        pin_random_bytes(runner, plan, *signature);
    const struct channel *channel = runner->driver->channel;
    if (!kind_has(kind, KIND_IS_LATE) || plan_find(plan, CHOICE_HEAP) || !channel ||
        !channel->abilities.own_heap)
        return;
    struct plan guarded = {0};
    struct outcome outcome;
    struct error ignored;
    plan_copy(&guarded, plan);
    plan_add(&guarded, (struct choice){.kind = CHOICE_HEAP, .value = HEAP_GUARD});
    if (runner_run(runner, &guarded, (struct request){.mode = runner->mode}, &outcome, &ignored) &&
        outcome.signature && runner->driver->channel->result.block &&
        !text_equals(outcome.signature, *signature)) {
        plan_keep_used(&guarded, runner->driver->channel);
        plan_copy(plan, &guarded);
        free(*signature);
        *signature = xstrdup(outcome.signature);
        runner->statement = statement_hash(outcome.statement);
    }
    outcome_free(&outcome);
    plan_free(&guarded);
}

struct finding *confirm(struct runner *runner, struct plan *plan, const char *signature,
                        struct shrink_budget budget, int times) {
    struct plan original = {0};
    struct replays replays, fallback = {0};
    struct error ignored;
    plan_copy(&original, plan);
    shrink(runner, plan, signature, budget);
    runner_replay(runner, plan, signature, times, true, &replays, &ignored);
    if (replays.failed < replays.tried && plan_hash(plan) != plan_hash(&original))
        runner_replay(runner, &original, signature, times, true, &fallback, &ignored);
    struct replays *best = fallback.failed > replays.failed ? &fallback : &replays;
    if (best == &fallback)
        plan_copy(plan, &original);
    struct finding *finding = best->finding;
    best->finding = NULL;
    if (finding) {
        finding->replays = (struct replay_counts){best->failed, best->tried};
        if (runner->began)
            finding->replayed_seconds = best->failed_at - runner->began;
        story_add(runner, plan, finding);
    }
    replays_free(&replays);
    replays_free(&fallback);
    plan_free(&original);
    return finding;
}
