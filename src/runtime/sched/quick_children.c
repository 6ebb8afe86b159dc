// Programs run short commands all the time, and Python's own imports do too. Whether such a child has
// answered before its parent waits is up to the machine, and would decide whether other threads get a turn.
// So while a child is at work, a wait for the outside first stands still, in real time that the run does not
// notice.
#include "runtime/base/proc.h"
#include "runtime/sched/outside.h"

#include <time.h>

#define PATIENCE (500 * MILLISECOND)
#define NAP (100 * MICROSECOND)
enum { GENERATIONS = 4 };

static bool has_slow_child; // Then the run no longer waits for any.

static void begin_run(void) {
    has_slow_child = false;
}
REGISTER(on_run_begin, begin_run);

static bool is_at_work(pid_t process) {
    char state = outside_state_of(process, process);
    return state == 'R' || state == 'D';
}

static bool has_descendant_at_work(pid_t process, pid_t tid, int generations) {
    char list[256] = "";
    outside_read_proc(process, tid, "children", list, sizeof list);
    for (const char *at = list, *end; (end = text_find(at, " ")); at = end + 1) {
        pid_t child = (pid_t)proc_first_number(at);
        if (is_at_work(child) || (generations > 1 && has_descendant_at_work(child, child, generations - 1)))
            return true;
    }
    return false;
}

// One may wake another that we have just looked at, and fall asleep. A second look catches that.
static bool some_child_works(void) {
    pid_t process = (pid_t)SYS(getpid);
    for (int look = 0; look < 2; look++)
        EACH_THREAD (thread)
            if (!thread->frozen && has_descendant_at_work(process, thread->tid, GENERATIONS))
                return true;
    return false;
}

static void let_children_answer(struct thread *self) {
    const struct wait *wait = &self->wait;
    bool may_be_childs = wait->external || wait->kind == WAIT_IO; // It may have inherited any pipe.
    if (!may_be_childs || !wait->ready || has_slow_child || !runtime.running || runtime_is_first_world() ||
        !scheduler.live->next || !sched_has_children())
        return;
    int64_t began = real_nanoseconds(CLOCK_MONOTONIC);
    while (!self->deferred_signals && !wait->ready(wait->context) && some_child_works()) {
        int64_t waited = real_nanoseconds(CLOCK_MONOTONIC) - began;
        if ((has_slow_child = waited > PATIENCE || waited > wait->deadline - scheduler.now)) {
            count_loss(LIMIT_REAL_TIME, 1);
            return;
        }
        scheduler.progress++;
        spin_unlock(&scheduler.lock);
        real_nap(NAP + waited / 16);
        spin_lock(&scheduler.lock);
    }
}
REGISTER(on_block, let_children_answer);
