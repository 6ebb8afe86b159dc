// Traces each call alone, once. Every callable gets a first turn before any gets a second.
#include "audit/audit_state.h"

enum {
    TRACES_AT_A_TIME = 12,
    WRAPPER_RANK = 2, // A call through Python mostly repeats a direct one.
    DULL_RANK = 3,
};
#define SLOW_SECONDS 1.0

static long rank_of(const struct use *use) {
    return use->is_foreign
               ? 0
               : use->rank + (use->callable->is_native ? 0 : WRAPPER_RANK) + use->is_dull * DULL_RANK;
}

static bool next_trace(struct audit *audit, struct job *job, void *context) {
    struct use *best = NULL;
    (void)context;
    VEC_EACH (use, &audit->uses)
        if (!(*use)->is_traced && (!best || rank_of(*use) < rank_of(best)))
            best = *use;
    if (!best)
        return false;
    best->is_traced = true;
    *job = (struct job){
        {PROGRAM_TRACED, {best}, .is_brief = true},
        .request = {.mode = MODE_TRACE_CONFLICTS, .trace.is_of_calls = true, .seconds = SLOW_SECONDS},
        .context = best};
    return true;
}

static void take_trace(struct audit *audit, struct job *job, struct driver *driver,
                       const struct outcome *outcome, void *context) {
    struct use *use = job->context;
    struct exchange *exchange = &driver->channel->exchange;
    (void)context;
    if (runs_is_suspect(outcome) && audit_owns(audit, hash_text(use->callable->name)))
        suspects_add(audit, &(struct program){PROGRAM_ALONE, {use}, .is_brief = true}, &(struct plan){0},
                     outcome->signature, outcome->report.kind_id);
    audit->slow_calls += driver->ending == ENDED_BY_TIMEOUT;
    // Without traces nothing shows what a call reaches.
    bool is_relevant = exchange->run.ran_focus || use->is_foreign || use->callable->is_native ||
                       !audit->abilities.can_preempt;
    use->is_unusable = outcome->verdict != VERDICT_PASSED || !is_relevant;
    size_t count = use->is_unusable ? 0 : exchange->run.touch_count % (MAX_TOUCHES + 1);
    memory_keep_footprint(audit, use, exchange->touches,
                          conflicts_add(audit->conflicts, use, exchange->touches, count));
    if (use->is_unusable)
        return;
    audit->summary.traced++;
    if (!audit->lanes[0].first_step) {
        audit->lanes[0] = audit->lanes[1] = exchange->run.lanes[0];
        audit->lanes[1].thread++;
    }
}

bool footprints_work(struct audit *audit) {
    bool has_work = false;
    VEC_EACH (use, &audit->uses)
        has_work |= !(*use)->is_traced;
    return has_work && runs_make(audit, TRACES_AT_A_TIME, (struct batch_work){next_trace, take_trace});
}
