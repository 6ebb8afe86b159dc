// Livelock: the run takes far more steps than the first one did, even on a fair schedule.
#include "runtime/oracles/hang.h"
#include "runtime/sched/repetition.h"
#include "runtime/sched/timeouts.h"

// A run whose hang would be excused gets this share of the steps in which to do something new.
enum { EXCUSED_SHARE = 50, EXCUSED_PERIOD = 1 << 12 };

static bool is_not_worth_finishing(uint64_t limit) {
    return runtime.result->steps % EXCUSED_PERIOD == 0 &&
           scheduler.points - repetition.since > limit / EXCUSED_SHARE &&
           hang_would_be_excused(KIND_LIVELOCK);
}

static void check(struct thread *self) {
    (void)self;
    uint64_t limit = runtime.running ? runtime.channel->request.step_limit : 0;
    if (!limit || (runtime.result->steps < limit && !is_not_worth_finishing(limit)))
        return;
    spin_lock(&scheduler.lock);
    // On a fair schedule, the GIL changes hands far more often than this.
    const struct thread *starved = hang_starved_of_gil();
    if (starved && scheduler.points - starved->blocked_at > limit / 2)
        hang_report_gil();
    timeouts_drop_idle_excuse();
    spin_unlock(&scheduler.lock);
    failure_here(KIND_LIVELOCK, "threads keep running, but the run has not ended after %ld steps",
                 (long)runtime.result->steps);
}
REGISTER(on_point_passed, check);
