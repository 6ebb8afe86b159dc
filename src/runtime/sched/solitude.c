#include "runtime/sched/solitude.h"

enum { EARLY_STEPS = 1 << 16 };

// A thread that sleeps in the kernel may come back at any time. It gets a wait's number when it goes.
static bool some_are_away(void) {
    static uint64_t none_as_of;
    if (none_as_of == scheduler.waits)
        return false;
    EACH_THREAD (thread)
        if (thread->state == THREAD_AWAY)
            return true;
    none_as_of = scheduler.waits;
    return false;
}

bool solitude_is_certain(void) {
    return runtime.running && runtime.result->steps > EARLY_STEPS && scheduler.runnable == 1 &&
           !scheduler.timed_waits && !scheduler.polled_waits && !runtime.shutting_down &&
           !runtime_is_first_world() && !some_are_away();
}
