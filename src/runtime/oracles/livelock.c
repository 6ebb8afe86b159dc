// Livelock: the run takes far more steps than the first one did, even on a fair schedule.
#include "runtime/record/failure.h"

static void check(struct thread *self) {
    (void)self;
    uint64_t limit = runtime.running ? runtime.channel->request.step_limit : 0;
    if (limit && runtime.result->steps >= limit)
        failure_here(KIND_LIVELOCK, "threads keep running, but the run has not ended after %ld steps",
                     (long)limit);
}
REGISTER(on_point_passed, check);
