// Deadlock: every thread waits, or some wait for each other.
#include "runtime/record/failure.h"
#include "runtime/sched/wait_graph.h"

static void check(bool is_stuck) {
    bool has_circle = !runtime.shutting_down && some_wait_in_a_circle();
    if (!has_circle && !is_stuck)
        return;
    spin_unlock(&scheduler.lock);
    failure_of_all(KIND_DEADLOCK,
                   has_circle ? "threads wait for each other in a circle" : "every thread waits for another");
}
REGISTER(on_idle, check);
