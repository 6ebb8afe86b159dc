#include "runtime/sched/stalls.h"

static int64_t hurried; // in this run

static void begin_run(void) {
    hurried = 0;
}
REGISTER(on_run_begin, begin_run);

bool stalls_note_timeout(const struct thread *waiter) {
    site_set_add(&runtime.result->timeouts, waiter->site);
    return site_set_holds(&runtime.channel->request.usual.timeouts, waiter->site);
}

bool stalls_note_hurry(const struct thread *waiter, int64_t deadline) {
    hurried += deadline - scheduler.now;
    return waiter && hurried <= USUAL_STALL_MS * MILLISECOND &&
           (waiter->wait.kind == WAIT_SLEEP || waiter->wait.kind == WAIT_GIL ||
            site_set_holds(&runtime.channel->request.usual.timeouts, waiter->site));
}
