// Traces shots whose accesses seem bare, to see whether the two really meet. A race that does harm has failed
// its shot already, so these are only notes. Under TSan it decides, and they are findings.
#include "audit/audit_state.h"

#include "audit/collision.h"

enum { RUNS_FOR_TSAN = 20, SECONDS_FOR_TSAN = 3 };

static bool is_marked(struct audit *audit, const struct prospect *prospect) {
    return searches_count(audit, &prospect->program, 0)->verdict.mark != MARK_NOTHING;
}

static int cost_of(const struct prospect *prospect) {
    const struct use *const *uses = prospect->program.uses;
    return (int)program_sharing(&prospect->program) + 2 * (uses[0]->callable->verdict.mark != MARK_NOTHING) +
           2 * (uses[1]->callable->verdict.mark != MARK_NOTHING);
}

static bool next_trace(struct audit *audit, struct job *job, void *context) {
    (void)context;
    while (audit->to_collide.count) {
        struct prospect *best = audit->to_collide.items;
        VEC_EACH (each, &audit->to_collide)
            best = cost_of(each) < cost_of(best) ? each : best;
        struct prospect prospect = *best;
        *best = audit->to_collide.items[--audit->to_collide.count];
        if (!is_marked(audit, &prospect) &&
            memory_begin_once(audit, hash_pair(prospect.accesses, program_sharing(&prospect.program)))) {
            prospect.program.is_brief = true;
            *job = (struct job){prospect.program, prospect.plan,
                                .request = {.mode = MODE_TRACE_CONFLICTS, .lists_modules = true}};
            return true;
        }
        plan_free(&prospect.plan);
    }
    return false;
}

static void take_trace(struct audit *audit, struct job *job, struct driver *driver,
                       const struct outcome *outcome, void *context) {
    (void)context;
    const struct conflict *conflict =
        outcome->verdict == VERDICT_PASSED
            ? collision_in(driver->channel, job->plan.choices.items,
                           (uint16_t)driver->channel->exchange.run.lanes[1].thread, NULL)
            : NULL;
    char *text = conflict ? collision_describe(driver->channel, conflict, audit->symbols) : NULL;
    if (text)
        pair_worsen(searches_count(audit, &job->program, 1), MARK_RACY, false, text);
    free(text);
}

// TSan reports a race only if a thread is stopped in its hook for the access, which a search can do.
static bool ask_tsan(struct audit *audit) {
    struct job job;
    if (!next_trace(audit, &job, NULL))
        return false;
    searches_run(audit, (struct search_order){&job.program, NULL, "trace,conflicts,pairs,points",
                                              LEVER_BIT(LEVER_SCHEDULE), RUNS_FOR_TSAN, SECONDS_FOR_TSAN});
    plan_free(&job.plan);
    return true;
}

bool races_work(struct audit *audit) {
    if (audit->target.sanitizer == SANITIZER_THREAD)
        return ask_tsan(audit);
    return audit->to_collide.count && runs_make(audit, 2, (struct batch_work){next_trace, take_trace});
}
