// The scheduler. One thread holds the turn and runs; the others are parked on a futex.
//
// Policy: the runnable thread of lowest rank runs. Among equals the running thread keeps the turn, and then
// the oldest gets it. The tape changes ranks, and nothing else does, with one exception: a runnable thread
// that has been passed over for a quantum of virtual time goes first, so that polling and spinning starve
// nobody. Virtual time advances by a fixed cost at each scheduling point, and jumps when every thread waits.
// So every switch sits at a counted place.
#pragma once

#include "runtime/base/base.h"

#include <pthread.h>

enum { ALTERNATE_STACK_SIZE = 64 << 10 };

enum thread_state {
    THREAD_RUNNABLE,
    THREAD_BLOCKED,
    THREAD_AWAY, // asleep in a system call that we do not model; it runs freely until its next point
    THREAD_FINISHED,
};

enum wake_reason { WAKE_CALLED, WAKE_TIMEOUT, WAKE_SIGNAL };

struct wait {
    enum wait_kind kind;
    const void *object;
    int64_t deadline;                   // in virtual time, or NEVER
    bool (*ready)(const void *context); // polled by any thread, when no sched_wake() will come
    const void *context;
    bool external;          // something outside this process may end the wait
    uint32_t bitset;        // of a futex wait
    const void *stands_for; // the lock whose holder will end it, if that is not `object`
};

// What a parked thread is told.
enum order { ORDER_NONE, ORDER_RUN, ORDER_WATCH, ORDER_HALT, ORDER_FREEZE, ORDER_VISIT };

// The thread's latest timeout that ran out while another thread could have run; see timeouts.h.
struct early_timeout {
    bool is_unsettled, has_signalled;
    uint32_t site, step;
    uint32_t idle_site; // of an earlier one that proved idle
};

// What the ticks have shown of a thread since its last point; see spinning.h.
struct spin {
    uint32_t step, matches, hints;
    int64_t rest;          // how long it was last blocked for
    uint64_t news, points; // at that time
    struct spin_sample {
        uint32_t pc, near, wide, progress;
    } samples[16];
};

// How far a thread's wait for the GIL has come since the GIL was last dropped.
enum gil_interval { INTERVAL_NONE, INTERVAL_RUNNING, INTERVAL_EXPIRED };

struct thread {
    uint32_t id;
    int inside;      // in the runtime: wrappers pass straight through
    bool allocating; // in an allocator, whose nested calls are not points
    bool freeing;
    bool is_collecting; // garbage
    bool aside;         // in a test runner's own code, which the search is not to spend runs on
    uint32_t steps, next_choice_step;
    size_t next_choice;

    enum thread_state state;
    struct thread *next; // among the live threads, oldest first
    int64_t rank, passed_over_since, held_until;
    int64_t idle_until;         // It only waits for real time to pass, so it does not starve before this.
    unsigned sleeps_to_outlast; // how often its hold may yet be renewed for long sleeps
    struct wait wait;
    uint64_t wait_number, foreign_wakes_seen;
    uint64_t blocked_at; // in `scheduler.points`
    bool wait_is_long;
    enum wake_reason wake_reason;
    atomic_int order;
    atomic_bool parked, watching;
    struct early_timeout timeout;
    struct spin spin;
    struct thread *next_in_cycle; // whom it waited for, when the wait-for graph was last searched
    bool is_stuck;                // The hang that is being reported is about this thread.

    pid_t tid;
    pthread_t handle;
    uintptr_t stack_top;
    stack_t former_alternate_stack; // a sanitizer's, which it frees only if it finds it in place
    void *(*start)(void *);
    void *argument;
    int exit_round;
    bool uses_gil, cancelled, started_by_interpreter;
    enum gil_interval gil_interval;
    const void *barrier;        // the one that it has arrived at
    const void *wanted_rwlock;  // the one that it waits to write
    uint32_t locks_held;        // mutexes, other than the GIL's
    const void *lock_under_gil; // one that it took while it held the GIL, until it lets go of either

    struct frozen *frozen; // set in a forked run until the thread is started again

    uint32_t site;                             // of its latest point
    struct event *last_event;                  // NULL if that point was not logged
    const struct choice *pending[LEVER_COUNT]; // for each lever: a choice that waits for its chance to act
    uint32_t failed_allocation_step;           // the step at which an allocation was last made to fail, or 0

    _Atomic uint64_t deferred_signals;
    uint64_t blocked_signals;
    uint32_t signals_taken;
    bool restarts_calls;       // its last handler was installed with SA_RESTART
    int handler_signal;        // the asynchronous signal being handled, or 0
    const struct fault *fault; // a fatal signal that the target's own handler is looking at
    uint64_t fault_pc;
    uintptr_t resumed_breakpoint;
    bool traced;
};

extern THREAD_LOCAL struct thread *this_thread;

// The calling thread if its call is to be modelled, or NULL.
static inline struct thread *scheduled_thread(void) {
    struct thread *self = this_thread;
    return self && !self->inside ? self : NULL;
}

struct scheduler {
    atomic_int lock;
    struct thread *_Atomic running;
    struct thread *live;
    struct thread *gil_holder; // NULL if nobody has the GIL, or if it has not been found
    struct thread *watcher;    // the parked thread that looks out for a stuck one
    struct thread *leaving;    // finished, but the kernel may not be done with it
    uint32_t created, timed_waits, polled_waits, runnable;
    uint8_t runnable_bits;
    int64_t now;
    int64_t next_attention; // a point at or after this time takes the slow path
    int64_t quantum_end, first_rank, last_rank;
    uint64_t waits, foreign_wakes, points;
    int64_t computed;    // the part of `now` that points took
    uint64_t progress;   // grows with each point, and with real time while the runtime waits
    bool concurrent;     // a second thread has been able to run since the run began
    bool world_is_open;  // sockets, timers or the like may act at any moment
    bool has_real_timer; // The target can tell how long its work really takes.
    // While a hang is being proved, time may pass faster.
    uint64_t outside_is_silent_since; // the news after which the outside world is taken to do nothing, or 0
    bool yields_are_futile;
};
extern struct scheduler scheduler;

#define EACH_THREAD(name) for (struct thread * (name) = scheduler.live; (name); (name) = (name)->next)

// What the scheduler tells the layers above it.
// A thread of a run has counted a step.
DECLARE_HOOK(on_point, void, (struct thread * self, enum point_kind kind, uintptr_t caller));
// It goes on from a point, perhaps after other threads have run.
DECLARE_HOOK(on_point_passed, void, (struct thread * self));
// These two are called only in a trace.
DECLARE_HOOK(on_runtime_enter, void, (struct thread * self));
DECLARE_HOOK(on_runtime_leave, void, (struct thread * self));
// With the scheduler's lock.
DECLARE_HOOK(on_switch_out, void, (const struct thread *from, enum stretch_end end));
DECLARE_HOOK(on_switch_in, void, (void));
// With the lock too: the thread has begun to wait, and is about to pass the turn on.
DECLARE_HOOK(on_block, void, (struct thread * self));
// For the first time in this run, a second thread could run.
DECLARE_HOOK(on_concurrency, void, (void));
// In a trace: what `earlier` has done so far cannot be overtaken by what `later` does next.
DECLARE_HOOK(on_order, void, (const struct thread *earlier, const struct thread *later));
enum lock_change { LOCK_TAKEN, LOCK_TAKEN_SHARED, LOCK_RELEASED };
// In a trace, for every kind of lock but the GIL. A thread may release a semaphore that it never took.
DECLARE_HOOK(on_lock, void, (struct thread * self, const void *lock, enum lock_change change));
// What could end the waits when no thread can run.
enum idleness {
    IDLE_UNTIL_TIMEOUT,
    IDLE_ON_OUTSIDE,
    IDLE_ON_OWN_IO, // nothing that we know of, but some threads wait for the process's own descriptors
    IDLE_FOR_GOOD,
};
// These two have the scheduler's lock, and must release it if they end the run.
DECLARE_HOOK(on_idle, void, (enum idleness idleness));
DECLARE_HOOK(on_yield, void, (struct thread * self));
// Whether the kernel is still passing data from one of the process's descriptors to another.
DECLARE_HOOK(has_data_in_transit, bool, (void));
// The target is about to fork, after its own handlers for that.
DECLARE_HOOK(on_fork, void, (struct thread * self));
// On a parked thread, for sched_visit().
DECLARE_HOOK(on_visit, void, (struct thread * self));
// Another thread has failed, and the caller is about to stop for good.
DECLARE_HOOK(on_halt, void, (struct thread * self));

// A scheduling point: counts a step, applies the tape's choices for it, and may run other threads.
void sched_point(struct thread *self, enum point_kind kind, uintptr_t caller);
// Runs whichever thread should, without counting a step.
void sched_reconsider(struct thread *self);
// Blocks until woken. WAKE_CALLED may be spurious unless the kind is WAIT_COND.
enum wake_reason sched_block(struct thread *self, struct wait wait);
// Makes up to `most` waiters runnable, best rank first, and returns how many. Any thread may call.
int sched_wake(enum wait_kind kind, const void *object, int most, uint32_t bitset);
// sched_wake() for every waiter, and then a point.
void sched_release(enum wait_kind kind, const void *object, uintptr_t caller);
void sched_yield_turn(struct thread *self);
// A cancellation point. pthread_cancel() ends any modelled wait, so a loop of waits calls this each time.
static inline void sched_test_cancel(const struct thread *self) {
    if (self->cancelled)
        pthread_testcancel();
}
// Has the next point look at polled waits, timers and ranks.
static inline void sched_attend(void) {
    scheduler.next_attention = 0;
}

void sched_pause(struct thread *thread, int64_t hold);
// A pause that also lasts until other threads' long sleeps have ended.
void sched_pause_through_sleeps(struct thread *thread);
void sched_promote(struct thread *thread);
void sched_set_rank(struct thread *thread, int64_t rank);

// Brackets work in the runtime, during which wrappers pass through and signals wait.
void runtime_enter(struct thread *self);
void runtime_leave(struct thread *self);

// The thread of this number, whether or not it has been created yet.
struct thread *thread_numbered(uint32_t id);
struct thread *thread_with_tid(pid_t tid);
struct thread *thread_with_handle(pthread_t handle);

// Has a parked thread run the hook on_visit, and waits until it has.
void sched_visit(struct thread *thread);
// Stops the caller for good, since the run has failed. `self` may be NULL.
_Noreturn void sched_halt(struct thread *self);
// Renumbers the steps and clears the ranks for a new run.
void sched_begin_run(void);
// Lets other threads run until they all wait, within a bound.
void sched_settle(struct thread *self);

// For the files of this folder and the wrappers. All need the scheduler's lock, which sched_lock() takes once
// the caller holds the turn.
void sched_lock(struct thread *self);
void sched_set_state(struct thread *thread, enum thread_state state);
void sched_make_runnable(struct thread *thread, enum wake_reason reason);
// Gives the turn to the best thread, waiting or moving time until there is one. Releases the lock.
void sched_pass_turn(struct thread *self, enum stretch_end end);
// Gives the turn to the best thread if one can run now, on behalf of one that is asleep.
bool sched_take_turn_from(struct thread *asleep);
void sched_order(struct thread *thread, enum order order);
// Waits for the turn. Needs no lock.
void sched_park(struct thread *self);
// Nobody can run: moves time, waits for the outside world, or reports a deadlock.
void sched_idle(int64_t *nap);
// The same without waiting. False if only real time can tell.
bool sched_skip_idle_time(void);
bool sched_has_timeout_to_wait_for(void);
bool sched_main_awaits_signal(void);
// Whether a child process, the kernel or a thread outside the model may end some wait.
bool sched_outside_may_act(void);
bool sched_has_children(void);
int64_t sched_earliest_deadline(const struct thread **whose);
