// Handing the turn from thread to thread: points, blocking and waking.
#include "runtime/sched/sched.h"

#include "runtime/sched/policy.h"
#include "runtime/sched/repetition.h"
#include "runtime/sched/signals.h"
#include "runtime/sched/snapshot.h"
#include "runtime/sched/timeouts.h"
#include "runtime/sched/watchdog.h"

#include <limits.h>

struct scheduler scheduler = {.first_rank = -PAUSED_RANK, .last_rank = PAUSED_RANK};
THREAD_LOCAL struct thread *this_thread;

// In nanoseconds, near what the code between two such points really takes.
static const int16_t point_cost[] = {
    [POINT_SYNC] = 200,  [POINT_WOKE] = 200,   [POINT_GIL_DROP] = 50, [POINT_GIL_TAKE] = 50,
    [POINT_MALLOC] = 50, [POINT_PYMEM] = 50,   [POINT_FREE] = 50,     [POINT_OBJECT] = 50,
    [POINT_ACCESS] = 20, [POINT_CLOCK] = 1000,
};

void runtime_enter(struct thread *self) {
    self->inside++;
    atomic_signal_fence(memory_order_seq_cst);
    if (self->traced && self->inside == 1)
        RUN_HOOKS(on_runtime_enter, self);
}

void runtime_leave(struct thread *self) {
    ASSERT(self->inside > 0);
    if (self->inside == 1 && runtime.tracing)
        RUN_HOOKS(on_runtime_leave, self);
    atomic_signal_fence(memory_order_seq_cst);
    if (--self->inside == 0 && self->deferred_signals)
        signals_deliver_deferred(self);
}

static void count_state(const struct thread *thread, int change) {
    bool blocked = thread->state == THREAD_BLOCKED;
    scheduler.runnable += thread->state == THREAD_RUNNABLE ? change : 0;
    scheduler.runnable_bits ^= (thread->state == THREAD_RUNNABLE) << thread->id % 8;
    scheduler.timed_waits += blocked && thread->wait.deadline != NEVER ? change : 0;
    scheduler.polled_waits += blocked && thread->wait.ready ? change : 0;
}

void sched_set_state(struct thread *thread, enum thread_state state) {
    count_state(thread, -1);
    thread->state = state;
    count_state(thread, +1);
    if (state == THREAD_RUNNABLE) {
        thread->passed_over_since = scheduler.now;
        sched_attend();
    }
}

void sched_make_runnable(struct thread *thread, enum wake_reason reason) {
    thread->wake_reason = reason;
    sched_set_state(thread, THREAD_RUNNABLE);
}

void sched_order(struct thread *thread, enum order order) {
    atomic_store(&thread->order, order);
    if (thread->frozen)
        snapshot_revive(thread);
    else
        futex_rouse(&thread->order);
}

static void note_concurrency(const struct thread *next) {
    if (!scheduler.concurrent && runtime.running && (scheduler.runnable > 1 || next->id)) {
        scheduler.concurrent = true;
        RUN_HOOKS(on_concurrency);
    }
}

// Releases the lock.
static void hand_turn(struct thread *from, struct thread *to, enum stretch_end end) {
    ASSERT(to->state == THREAD_RUNNABLE);
    const struct thread *waiter;
    int64_t deadline = sched_earliest_deadline(&waiter);
    scheduler.next_attention = deadline < scheduler.quantum_end ? deadline : scheduler.quantum_end;
    note_concurrency(to);
    if (to != from) {
        RUN_HOOKS(on_switch_out, from, end);
        from->passed_over_since = scheduler.now;
        scheduler.progress++;
        scheduler.running = to;
    }
    if (to != from || !scheduler.watcher)
        watchdog_appoint(from, to);
    spin_unlock(&scheduler.lock);
    if (to != from)
        sched_order(to, ORDER_RUN);
}

void sched_pass_turn(struct thread *self, enum stretch_end end) {
    if (self->timeout.is_unsettled &&
        (self->state == THREAD_FINISHED || (self->state == THREAD_BLOCKED && self->wait.deadline != NEVER)))
        timeouts_settle(self);
    struct thread *next;
    for (int64_t nap = 0; !(next = policy_choose(self));)
        sched_idle(&nap);
    bool finished = self->state == THREAD_FINISHED;
    hand_turn(self, next, end);
    if (next != self && !finished)
        sched_park(self);
}

bool sched_take_turn_from(struct thread *asleep) {
    struct wait former = asleep->wait;
    sched_set_state(asleep, THREAD_AWAY);
    asleep->wait = (struct wait){.kind = WAIT_KERNEL, .deadline = NEVER};
    struct thread *next = policy_choose(NULL);
    if (!next && !asleep->inside && sched_skip_idle_time())
        next = policy_choose(NULL);
    if (!next) {
        sched_set_state(asleep, THREAD_RUNNABLE);
        asleep->wait = former;
        return false;
    }
    asleep->wait_number = scheduler.waits++;
    hand_turn(asleep, next, STRETCH_BLOCK);
    return true;
}

void sched_halt(struct thread *self) {
    RUN_HOOKS(on_halt, self);
    for (;;)
        real_nap(SECOND);
}

static atomic_int visit_is_pending;

void sched_visit(struct thread *thread) {
    visit_is_pending = true;
    sched_order(thread, ORDER_VISIT);
    for (; visit_is_pending; scheduler.progress++)
        futex_sleep(&visit_is_pending, true, MILLISECOND);
}

static void receive_visit(struct thread *self) {
    RUN_HOOKS(on_visit, self);
    visit_is_pending = false;
    futex_rouse(&visit_is_pending);
}

void sched_park(struct thread *self) {
    int saved_errno = errno;
    self->parked = true;
    for (enum order order; (order = atomic_exchange(&self->order, ORDER_NONE)) != ORDER_RUN;) {
        if (order == ORDER_HALT)
            sched_halt(self);
        if (order == ORDER_FREEZE)
            snapshot_freeze(self);
        if (order == ORDER_VISIT)
            receive_visit(self);
        self->watching = true; // Set first, so that whoever appoints us either sees it or is seen.
        self->watching = scheduler.watcher == self;
        if (!futex_sleep(&self->order, ORDER_NONE, self->watching ? WATCHDOG_PERIOD : NEVER))
            watchdog_look(self);
    }
    self->parked = self->watching = false;
    snapshot_await_leaver();
    RUN_HOOKS(on_switch_in);
    errno = saved_errno;
}

void sched_lock(struct thread *self) {
    for (;;) {
        if (runtime.failing)
            sched_halt(self);
        spin_lock(&scheduler.lock);
        if (scheduler.running == self)
            return;
        if (self->state == THREAD_AWAY) {
            sched_set_state(self, THREAD_RUNNABLE);
            repetition_note_news();
        }
        if (!scheduler.watcher)
            scheduler.watcher = self;
        spin_unlock(&scheduler.lock);
        sched_park(self);
    }
}

void sched_reconsider(struct thread *self) {
    sched_lock(self);
    sched_pass_turn(self, STRETCH_SWITCH);
}

void sched_point(struct thread *self, enum point_kind kind, uintptr_t caller) {
    runtime_enter(self);
    if (scheduler.running != self)
        sched_reconsider(self);
    scheduler.progress++;
    scheduler.points++;
    scheduler.now += point_cost[kind];
    scheduler.computed += point_cost[kind];
    self->steps++;
    if (runtime.running) {
        RUN_HOOKS(on_point, self, kind, caller);
        repetition_note_point(self);
    }
    if (scheduler.now >= scheduler.next_attention)
        sched_reconsider(self);
    RUN_HOOKS(on_point_passed, self);
    self->foreign_wakes_seen = scheduler.foreign_wakes;
    runtime_leave(self);
}

enum wake_reason sched_block(struct thread *self, struct wait wait) {
    runtime_enter(self);
    sched_lock(self);
    if (self->foreign_wakes_seen == scheduler.foreign_wakes) {
        ASSERT(self->state == THREAD_RUNNABLE);
        self->wait = wait;
        self->wait_number = scheduler.waits++;
        self->blocked_at = scheduler.points;
        // Deadlines are worked out a little before the call, so a wait of one second is a little under.
        self->wait_is_long = wait.deadline - scheduler.now > SECOND - MILLISECOND;
        sched_set_state(self, THREAD_BLOCKED);
        if (self->last_event && wait.kind != WAIT_GIL)
            self->last_event->flags |= EVENT_BLOCKS;
        RUN_HOOKS(on_block, self);
        sched_pass_turn(self, STRETCH_BLOCK);
    } else { // An unscheduled thread woke someone after the caller's last test, and may have meant the
             // caller.
        self->wake_reason = WAKE_CALLED;
        spin_unlock(&scheduler.lock);
    }
    self->wait.kind = WAIT_NONE;
    self->foreign_wakes_seen = scheduler.foreign_wakes;
    enum wake_reason reason = self->wake_reason;
    runtime_leave(self);
    return reason;
}

int sched_wake(enum wait_kind kind, const void *object, int most, uint32_t bitset) {
    struct thread *self = this_thread;
    if (runtime.detached || !scheduler.live || runtime.failing)
        return 0;
    if (self)
        runtime_enter(self);
    spin_lock(&scheduler.lock);
    scheduler.foreign_wakes += self != scheduler.running;
    bool is_lock = kind == WAIT_GIL || kind == WAIT_MUTEX || kind == WAIT_RWLOCK || kind == WAIT_SPIN;
    if (self && !is_lock && kind != WAIT_JOIN)
        self->timeout.has_signalled = true;
    int woken = 0;
    for (struct thread *best = scheduler.live; best && woken < most;) {
        best = NULL;
        EACH_THREAD (thread) {
            const struct wait *wait = &thread->wait;
            if (thread->state != THREAD_BLOCKED || wait->object != object || wait->kind != kind ||
                (bitset && !(wait->bitset & bitset)))
                continue;
            if (!best || thread->rank < best->rank ||
                (thread->rank == best->rank && thread->wait_number < best->wait_number))
                best = thread;
            if (most == INT_MAX)
                break;
        }
        if (best) {
            sched_make_runnable(best, WAKE_CALLED);
            woken++;
            if (runtime.tracing && self && !is_lock)
                RUN_HOOKS(on_order, self, best);
        }
    }
    spin_unlock(&scheduler.lock);
    if (self)
        runtime_leave(self);
    return woken;
}

void sched_release(enum wait_kind kind, const void *object, uintptr_t caller) {
    sched_wake(kind, object, INT_MAX, 0);
    // Whether or not anyone waited, so that a thread's steps do not depend on the others.
    struct thread *self = scheduled_thread();
    if (self)
        sched_point(self, POINT_WOKE, caller);
}

void sched_yield_turn(struct thread *self) {
    runtime_enter(self);
    sched_lock(self);
    RUN_HOOKS(on_yield, self);
    struct thread *next = policy_choose_after_yield(self);
    hand_turn(self, next, STRETCH_SWITCH);
    if (next != self)
        sched_park(self);
    runtime_leave(self);
}

void sched_settle(struct thread *self) {
    // By real time, since pools that spin before they sleep go by the cycle counter.
    int64_t give_up = real_nanoseconds(CLOCK_MONOTONIC) + 300 * MILLISECOND, began = scheduler.now;
    while (scheduler.runnable > 1 && real_nanoseconds(CLOCK_MONOTONIC) < give_up) {
        sched_block(self, (struct wait){.kind = WAIT_SLEEP, .deadline = scheduler.now + MILLISECOND});
        if (!scheduler.timed_waits)
            scheduler.now = scheduler.quantum_end = began;
    }
}
