#include "runtime/oracles/hang.h"

#include "model/judge.h"
#include "runtime/sched/outside.h"
#include "runtime/sched/timeouts.h"

// Of the run's time limit, which grows with the length of the first run.
enum { PATIENT_SHARE = 5, FIRST_RUN_SHARE = 2 };
#define FIRST_RUN_PATIENCE (5 * SECOND)

void hang_report(enum kind kind, const char *message) {
    if (kind == KIND_LIVELOCK)
        timeouts_drop_idle_excuse();
    spin_unlock(&scheduler.lock);
    failure_of_all(kind, message);
}

void hang_report_cycle(struct thread *member) {
    bool is_alone = member->next_in_cycle == member;
    for (; !member->is_stuck; member = member->next_in_cycle)
        member->is_stuck = true;
    hang_report(KIND_DEADLOCK, is_alone ? "a thread waits for a lock that it holds"
                                        : "threads wait for each other in a circle");
}

bool hang_would_be_excused(enum kind kind) {
    struct run_facts facts = run_facts_read(runtime.channel, kind, NULL, 0);
    facts.facts &= ~(unsigned)FACT_EARLY_TIMEOUT; // It may yet prove idle.
    return judge(&facts);
}

int64_t hang_patience(void) {
    const struct request *request = &runtime.channel->request;
    int64_t limit = request->time_limit_ms * MILLISECOND;
    if (limit && request->step_limit)
        return limit / PATIENT_SHARE;
    return limit && limit / FIRST_RUN_SHARE < FIRST_RUN_PATIENCE ? limit / FIRST_RUN_SHARE
                                                                 : FIRST_RUN_PATIENCE;
}

static bool waits_for_outside(const struct thread *thread) {
    if (thread->state == THREAD_AWAY)
        return !outside_dormant_futex((pid_t)SYS(getpid), thread->tid);
    return thread->state == THREAD_BLOCKED &&
           (thread->wait.external || (thread->wait.kind == WAIT_IO && sched_has_children()));
}

bool hang_is_bystander(const struct thread *waiter) {
    return !waiter->id || waiter->started_by_interpreter;
}

static bool says_more(const struct thread *waiter, const struct thread *other) {
    if (hang_is_bystander(waiter) != hang_is_bystander(other))
        return hang_is_bystander(other);
    return waiter->wait_number < other->wait_number;
}

// Each release of the GIL wakes all its waiters, so one wait that lasts shows that there has been none.
struct thread *hang_starved_of_gil(void) {
    const struct thread *holder = scheduler.gil_holder;
    if (!holder || holder->state == THREAD_FINISHED || runtime.shutting_down)
        return NULL;
    struct thread *starved = NULL;
    EACH_THREAD (thread)
        if (thread->state == THREAD_BLOCKED && thread->wait.kind == WAIT_GIL &&
            (!starved || says_more(thread, starved)))
            starved = thread;
    return starved && !waits_for_outside(holder) ? starved : NULL;
}

void hang_report_gil(void) {
    struct thread *holder = scheduler.gil_holder;
    holder->is_stuck = true;
    if (holder->state == THREAD_AWAY || (holder->state == THREAD_BLOCKED && holder->wait.deadline == NEVER))
        hang_report(KIND_DEADLOCK, "a thread waits with the GIL held, and another needs the GIL to go on");
    timeouts_drop_excuse(); // No timeout makes it right to wait like that.
    hang_report(KIND_LIVELOCK,
                "a thread spins or polls with the GIL held, and another needs the GIL to go on");
}
