#include "runtime/python/gil.h"

#include "runtime/python/api.h"
#include "runtime/sched/solitude.h"
#include "runtime/sched/threads.h"

#include <limits.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    STATE_PREFIX = 64,       // the part of a thread state that may hold the request
    FIELDS_BEFORE_COND = 32, // of the GIL, from 3.7. The first is the switch interval, in microseconds.
};

struct gil gil;

struct gil_layout {
    const void *mutex, *cond, *switch_mutex, *switch_cond;
    int32_t *flags[2];   // up to 3.12: a waiter sets these two
    long breaker_offset; // from 3.13: it sets the lowest bit of this word of the holder's state
    bool complete;
};

static struct {
    struct gil_layout found;
    unsigned users;
    bool is_dropping, was_taken, has_waiters, is_finalizing;
    // Who has made the request that stands. CPython clears it when the GIL is taken.
    bool we_asked, waiter_asked;
    char *holder_state;
} model;

static struct {
    struct gil_layout *layout; // shared with the parent
    char *before;
} experiment;

static void note_objects(enum gil_probe what, const void *lock) {
    struct gil_layout *found = experiment.layout;
    if (what == PROBE_LOCK)
        *(!found->mutex || found->mutex == lock ? &found->mutex : &found->switch_mutex) = lock;
    if (what == PROBE_SIGNAL)
        *(!found->cond ? &found->cond : &found->switch_cond) = lock;
}

static struct region watched_region(int index) {
    return py.version >= 0x030D ? (struct region){py.main_state, index ? 0 : STATE_PREFIX}
                                : state_region(index);
}

// Called twice by a thread that waits for the GIL. In between, its wait has timed out and it has asked for
// it.
static void note_request(enum gil_probe what, const void *cond) {
    struct gil_layout *found = experiment.layout;
    if (what != PROBE_TIMED_WAIT || cond != found->cond)
        return;
    bool is_first = !experiment.before;
    char *copy = is_first ? experiment.before = reserve_pages(watched_region(0).size + watched_region(1).size)
                          : experiment.before;
    size_t changed = 0;
    for (int index = 0; index < STATE_REGIONS; copy += watched_region(index++).size) {
        struct region region = watched_region(index);
        if (is_first)
            copy_bytes(copy, region.start, region.size);
        for (size_t at = 0; !is_first && at + 4 <= region.size; at += 4)
            if (FIELD(int32_t, region.start, at) == (FIELD(int32_t, copy, at) ^ 1) &&
                (FIELD(int32_t, region.start, at) & 1) && changed++ < 2)
                found->flags[changed - 1] = &FIELD(int32_t, region.start, at);
    }
    if (is_first)
        return;
    found->breaker_offset = py.version >= 0x030D ? (char *)found->flags[0] - py.main_state : -1;
    found->complete = changed == (py.version >= 0x030D ? 1 : 2) && found->switch_mutex && found->switch_cond;
    SYS(exit_group, 0);
}

static void *want_gil(void *unused) {
    py.PyGILState_Ensure();
    return unused;
}

static _Noreturn void run_experiment(void) {
    if (py.version < 0x0307)
        py.PyEval_InitThreads();
    gil.probe = note_objects;
    py.PyEval_RestoreThread(py.PyEval_SaveThread());
    gil.probe = note_request;
    pthread_t waiter;
    if (REAL(pthread_create)(&waiter, NULL, want_gil, NULL) == 0)
        real_nap(10 * SECOND);
    for (;;)
        SYS(exit_group, 1);
}

// A new thread counts as a user at once: it cannot ask for the GIL until it has run.
static void add_user(struct thread *thread) {
    if (!thread->uses_gil && (runtime.result->begun || thread == scheduler.gil_holder)) {
        thread->uses_gil = true;
        model.users++;
    }
}
REGISTER(on_thread_created, add_user);

static void remove_user(struct thread *thread) {
    model.users -= thread->uses_gil;
    thread->uses_gil = false;
}
REGISTER(on_thread_exit, remove_user);

// In a child that is thrown away, since the experiment leaves a thread behind.
void gil_learn(void) {
    long shared =
        SYS(mmap, 0, sizeof(struct gil_layout), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1);
    if (py.free_threaded || !py.has_known_layouts || shared < 0)
        return;
    experiment.layout = (struct gil_layout *)shared;
    pid_t child = REAL(fork)();
    if (child == 0)
        run_experiment();
    while (child > 0 && SYS(wait4, child, NULL, 0, NULL) == -EINTR)
        continue;
    model.found = *experiment.layout;
    SYS(munmap, shared, sizeof(struct gil_layout));
    if (!model.found.complete)
        return;
    gil = (struct gil){model.found.mutex, model.found.cond, model.found.switch_mutex, model.found.switch_cond,
                       NULL};
    scheduler.gil_holder = this_thread;
    model.holder_state = py.main_state;
    model.was_taken = py.version >= 0x0307; // 3.6 makes its GIL with the first thread.
    add_user(this_thread);
    runtime.channel->abilities.gil_checks = true;
}

bool gil_is_missing(const struct thread *self) {
    return gil.cond && scheduler.gil_holder != self && !runtime.shutting_down && !py.PyGILState_Check();
}

static int32_t *breaker(void) {
    return &FIELD(int32_t, model.holder_state, model.found.breaker_offset);
}

bool gil_keeps(uintptr_t address) {
    if (!gil.cond)
        return false;
    bool is_request = address == (uintptr_t)model.found.flags[0] ||
                      address == (uintptr_t)model.found.flags[1] ||
                      (model.found.breaker_offset >= 0 && address == (uintptr_t)breaker());
    // The mutex for forced switches is the GIL's last field.
    return is_request || (address >= (uintptr_t)gil.cond - FIELDS_BEFORE_COND &&
                          address < (uintptr_t)gil.switch_mutex + sizeof(pthread_mutex_t));
}

// A waiter asks only if the GIL has stayed where it was for its whole interval.
static void forget_expiries(void) {
    for (struct thread *thread = model.has_waiters ? scheduler.live : NULL; thread; thread = thread->next)
        thread->gil_interval = INTERVAL_NONE;
    model.has_waiters = false;
}

void gil_on_signal(const void *cond) {
    struct thread *self = this_thread;
    if (self)
        runtime_enter(self); // so that a trace files the accesses so far under the old holder
    if (cond == gil.cond) {
        scheduler.gil_holder = NULL;
        model.is_dropping = true;
        forget_expiries();
        sched_wake(WAIT_GIL, cond, INT_MAX, 0);
    } else if (runtime.detached) {
        model.we_asked = false;
    } else {
        model.waiter_asked = false;
        sched_wake(WAIT_COND, cond, 1, 0);
    }
    if (cond != gil.cond && self) {
        scheduler.gil_holder = self;
        model.was_taken = true;
        if (py.version >= 0x030D) // the GIL's last_holder, three words before its condition variable
            model.holder_state = FIELD(char *, gil.cond, -3 * (long)sizeof(void *));
        add_user(self);
    }
    if (self)
        runtime_leave(self);
}

// Once the interpreter is finalizing, a waiter leaves instead of asking.
static bool is_finalizing(void) {
    if (!runtime.shutting_down || py.version < 0x0309)
        return false;
    return py.Py_IsFinalizing ? py.Py_IsFinalizing() : py._Py_IsFinalizing();
}

// Those that have asked wait without a timeout. Their next interval may end at any moment, and now it
// matters.
static void notice_finalization(struct thread *self, enum point_kind kind, uintptr_t caller) {
    (void)self, (void)kind, (void)caller;
    if (model.is_finalizing || !gil.cond || !is_finalizing() || runtime_is_first_world())
        return;
    model.is_finalizing = true;
    spin_lock(&scheduler.lock);
    EACH_THREAD (thread)
        if (thread->state == THREAD_BLOCKED && thread->wait.kind == WAIT_GIL &&
            thread->wait.deadline == NEVER)
            sched_make_runnable(thread, WAKE_TIMEOUT);
    spin_unlock(&scheduler.lock);
}
REGISTER(on_point, notice_finalization);

static bool request_stands(void) {
    return model.found.breaker_offset >= 0 ? *breaker() & 1 : *model.found.flags[0] && *model.found.flags[1];
}

// A program may set a switch interval that never runs out, and count on keeping the GIL.
static bool interval_is_long(void) {
    return py.version >= 0x0307 && !runtime_is_first_world() &&
           FIELD(unsigned long, gil.cond, -FIELDS_BEFORE_COND) >= SECOND / MICROSECOND;
}

static void request_drop(struct thread *self) {
    if (scheduler.gil_holder != self || model.users < 2 || !model.was_taken || is_finalizing() ||
        interval_is_long() || solitude_is_certain())
        return;
    model.waiter_asked = model.waiter_asked && request_stands(); // One that leaves may take its request back.
    model.we_asked = true;
    if (model.found.breaker_offset >= 0)
        __atomic_fetch_or(breaker(), 1, __ATOMIC_RELAXED);
    else
        *model.found.flags[0] = *model.found.flags[1] = 1;
}
REGISTER(on_point_passed, request_drop);

static void after_take(struct thread *self, uintptr_t caller) {
    // A thread that takes the GIL during finalization leaves with the request still standing.
    if (!is_finalizing() || !self->id)
        model.we_asked = model.we_asked && request_stands();
    // From its last check the thread goes on to finalize without a call, and a waiter may ask meanwhile.
    if (runtime.shutting_down && !self->id && model.users > 1 && !is_finalizing() &&
        !runtime_is_first_world())
        sched_point(self, POINT_WOKE, caller);
    runtime_enter(self);
    request_drop(self);
    runtime_leave(self);
}

void gil_after_unlock(struct thread *self, uintptr_t caller) {
    if (model.is_dropping) {
        model.is_dropping = false;
        sched_point(self, POINT_GIL_DROP, caller);
    } else if (scheduler.gil_holder == self) {
        after_take(self, caller);
    }
}

// Before 3.13 each interpreter has its own request, and only a real waiter reaches a subinterpreter's.
static bool has_one_request(void) {
    return py.version >= 0x030D || py.version < 0x0309 ||
           py.PyInterpreterState_Head() == FIELD(void *, py.main_state, 2 * sizeof(void *));
}

struct wait gil_wait(struct thread *self, struct wait wait) {
    wait.kind = WAIT_GIL;
    if (runtime_is_first_world()) {
        wait.deadline = runtime.shutting_down || has_one_request() ? NEVER : wait.deadline;
    } else if (self->gil_interval == INTERVAL_EXPIRED && !is_finalizing()) {
        // It is back, so it has asked. To ask again would change nothing.
        model.waiter_asked |= has_one_request();
        wait.deadline = NEVER;
    }
    self->gil_interval = INTERVAL_RUNNING;
    model.has_waiters = true;
    return wait;
}

void gil_after_wait(struct thread *self, enum wake_reason reason) {
    if (reason == WAKE_TIMEOUT && self->gil_interval == INTERVAL_RUNNING)
        self->gil_interval = INTERVAL_EXPIRED;
}

bool gil_forces_hand_over(void) {
    if (runtime_is_first_world() || !(runtime.detached || scheduled_thread()))
        return false;
    return !model.we_asked || (model.waiter_asked && !runtime.detached);
}
