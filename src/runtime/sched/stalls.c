#include "runtime/sched/stalls.h"

static int64_t hurried; // in this run

static void begin_run(void) {
    hurried = 0;
}
REGISTER(on_run_begin, begin_run);

static bool holds_site(const struct timeout_sites *sites, uint32_t site) {
    for (uint32_t i = 0; i < sites->count && i < LENGTH_OF(sites->items); i++)
        if (sites->items[i] == site)
            return true;
    return false;
}

bool stalls_note_timeout(const struct thread *waiter) {
    struct timeout_sites *seen = &runtime.result->timeouts;
    if (seen->count < LENGTH_OF(seen->items) && !holds_site(seen, waiter->site))
        seen->items[seen->count++] = waiter->site;
    return holds_site(&runtime.channel->request.usual.timeouts, waiter->site);
}

bool stalls_note_hurry(const struct thread *waiter, int64_t deadline) {
    hurried += deadline - scheduler.now;
    return waiter && hurried <= USUAL_STALL_MS * MILLISECOND &&
           (waiter->wait.kind == WAIT_SLEEP || waiter->wait.kind == WAIT_GIL ||
            holds_site(&runtime.channel->request.usual.timeouts, waiter->site));
}
