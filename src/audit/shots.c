// Runs pairs of calls, each with the first stopped at its conflict with the second.
#include "audit/audit_state.h"

#include "search/orders.h"

enum { SHOTS_AT_A_TIME = 32 };

// A shot whose run has to be compared with the serial orders, once the drivers are free.
struct shot_result {
    struct program program;
    struct plan plan;
    char *answer, *signature; // one or the other
    enum kind kind;
    uint64_t key;
};

struct volley {
    VEC(struct shot_result) results;
    VEC(struct shot *) shots;
    VEC(struct shot) misaimed;
};

static struct plan plan_of(const struct audit *audit, const struct shot *shot) {
    struct plan plan = {0};
    for (size_t i = 0; i < LANES && shot->stops[i].nth; i++) {
        struct visit visit = shot->stops[i];
        *(visit.pc.module ? &visit.since : &visit.nth) += audit->lanes[i].first_step;
        struct choice pause = pause_at_visit((uint16_t)audit->lanes[i].thread, visit);
        pause.value = shot->splits ? PAUSE_SPLITS : 0;
        pause.other = i ? (uint16_t)(audit->lanes[0].thread + 1) : 0;
        plan_add(&plan, pause);
    }
    if (shot->wants_guard_pages && audit->abilities.own_heap)
        plan_add(&plan, (struct choice){.kind = CHOICE_HEAP, .value = HEAP_GUARD});
    return plan;
}

static bool next_shot(struct audit *audit, struct job *job, void *context) {
    struct volley *volley = context;
    struct shot *shot = xalloc(sizeof *shot);
    VEC_PUSH(&volley->shots, shot);
    if (volley->misaimed.count)
        *shot = volley->misaimed.items[--volley->misaimed.count];
    else if (!conflicts_next(audit->conflicts, shot))
        return false;
    *job = (struct job){shot->program, plan_of(audit, shot),
                        program_is_judged(&shot->program) ? "answer" : "", .context = shot};
    for (size_t i = 0; i < LANES; i++)
        if (shot->program.uses[i]->subject)
            shot->program.uses[i]->subject->is_fixed = true;
    return true;
}

// The threads' numbers and first steps depend a little on the objects. A shot that assumed others is made
// again.
static bool was_misaimed(struct audit *audit, const struct job *job, const struct exchange *exchange) {
    struct shot *shot = job->context;
    for (size_t i = 0; i < LANES; i++)
        if (exchange->run.lanes[i].first_step && (i == 0 || shot->stops[i].nth))
            audit->lanes[i] = exchange->run.lanes[i];
    struct plan right = plan_of(audit, shot);
    bool is_wrong = !shot->is_repeat && plan_hash(&right) != plan_hash(&job->plan);
    plan_free(&right);
    shot->is_repeat = true;
    return is_wrong;
}

static bool has_room(struct audit *audit, size_t waiting) {
    audit_losses(audit)->of[LIMIT_PROSPECTS] += waiting >= MAX_PROSPECTS;
    return waiting < MAX_PROSPECTS;
}

static void note_prospects(struct audit *audit, const struct job *job, const struct pair *pair) {
    const struct shot *shot = job->context;
    struct prospect prospect = {job->program, .accesses = shot->accesses};
    if (pair->verdict.schedules == 1 && has_room(audit, audit->to_search.count))
        VEC_PUSH(&audit->to_search, prospect);
    // Instrumented accesses pass through hooks, so their footprints do not show whether they are bare.
    bool may_race =
        audit->target.sanitizer == SANITIZER_THREAD ? pair->verdict.schedules == 1 : shot->is_bare;
    if (may_race && has_room(audit, audit->to_collide.count)) {
        prospect.plan = plan_of(audit, &(struct shot){.stops = {shot->before}});
        VEC_PUSH(&audit->to_collide, prospect);
    }
}

static void take_shot(struct audit *audit, struct job *job, struct driver *driver,
                      const struct outcome *outcome, void *context) {
    struct volley *volley = context;
    const struct program *program = &job->program;
    struct shot_result result = {*program, .kind = outcome->report.kind_id,
                                 .key = ((struct shot *)job->context)->key};
    if (outcome->verdict == VERDICT_PASSED && was_misaimed(audit, job, &driver->channel->exchange)) {
        VEC_PUSH(&volley->misaimed, *(struct shot *)job->context);
        return;
    }
    if (result.kind == KIND_EXCEPTION) // The objects could not both be made.
        return;
    struct pair *pair = searches_count(audit, program, 1);
    if (outcome->verdict == VERDICT_PASSED && program->form == PROGRAM_RACE) {
        note_prospects(audit, job, pair);
        if (driver->channel->exchange.run.answer_size && pair->verdict.mark < MARK_WRONG_ANSWER)
            result.answer = runs_answer(driver);
    }
    if (runs_is_suspect(outcome) && kind_has(result.kind, KIND_IS_HANG))
        result.signature = xstrdup(outcome->signature);
    else if (runs_is_suspect(outcome))
        suspects_add(audit, program, &job->plan, outcome->signature, result.kind);
    if (result.answer || result.signature) {
        plan_copy(&result.plan, &job->plan);
        VEC_PUSH(&volley->results, result);
    } else if (!runs_is_suspect(
                   outcome)) { // A later audit makes a failing shot again, unless it gets a finding.
        memory_keep_shot(audit, result.key);
    }
}

static void judge_result(struct audit *audit, struct shot_result *result) {
    char *expected = NULL;
    if (result->program.form != PROGRAM_RACE)
        return;
    enum serial_verdict verdict = serial_judge(audit, &result->program, result->answer, &expected);
    result->program.expected = expected;
    if (result->signature && verdict == SERIAL_FINE)
        suspects_add(audit, &result->program, &result->plan, result->signature, result->kind);
    else if (verdict == SERIAL_WRONG)
        suspects_add(audit, &result->program, &result->plan, NULL, KIND_WRONG_ANSWER);
    else
        memory_keep_shot(audit, result->key);
    free(expected);
}

bool shots_work(struct audit *audit) {
    struct volley volley = {0};
    if (!conflicts_leads_left(audit->conflicts))
        return false;
    long runs = runs_make(audit, SHOTS_AT_A_TIME, (struct batch_work){next_shot, take_shot, &volley});
    VEC_EACH (result, &volley.results) {
        if (!audit_is_over(audit))
            judge_result(audit, result);
        plan_free(&result->plan);
        free(result->answer);
        free(result->signature);
    }
    VEC_EACH (shot, &volley.shots)
        free(*shot);
    VEC_FREE(&volley.results);
    VEC_FREE(&volley.shots);
    VEC_FREE(&volley.misaimed);
    return runs;
}
