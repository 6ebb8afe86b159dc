// Deadlock: every thread waits, or some wait in a cycle for what only its holder can release.
#include "runtime/oracles/hang.h"
#include "runtime/oracles/oracle.h"
#include "runtime/sched/wait_graph.h"

// Beside threads that never rest, the graph is searched once in this many points.
enum { BUSY_PERIOD = 1 << 14 };

// Finalization stops threads for good wherever they are, and ends the process without them.
static void check_for_cycle(void) {
    struct thread *member = runtime.shutting_down ? NULL : wait_graph_find_cycle(CYCLE_CERTAIN);
    if (member)
        hang_report_cycle(member);
}

static _Noreturn void report_standstill(void) {
    if (hang_starved_of_gil())
        hang_report_gil();
    bool some_spin = false;
    EACH_THREAD (thread)
        some_spin |= thread->is_stuck = thread->wait.kind == WAIT_SPINNING;
    if (some_spin)
        hang_report(KIND_LIVELOCK, "a thread spins, and every other waits");
    hang_report(KIND_DEADLOCK, "every thread waits for another");
}

static void check_when_idle(enum idleness idleness) {
    check_for_cycle();
    if (idleness == IDLE_FOR_GOOD)
        report_standstill();
}
REGISTER(on_idle, check_when_idle);

static void check_now(void) {
    spin_lock(&scheduler.lock);
    check_for_cycle();
    spin_unlock(&scheduler.lock);
}
REGISTER(check_at_end, check_now);

static void check_when_busy(struct thread *self) {
    (void)self;
    if (scheduler.points % BUSY_PERIOD == 0)
        check_now();
}
REGISTER(on_point_passed, check_when_busy);
