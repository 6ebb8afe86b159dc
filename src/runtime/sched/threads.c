#include "runtime/sched/threads.h"
#include "runtime/base/modules.h"
#include "runtime/sched/sched.h"
#include "runtime/sched/signals.h"
#include "runtime/sched/snapshot.h"
#include "runtime/sched/watchdog.h"

#include <limits.h>

// libc calls thread-local destructors in four rounds. The target's come first and must be scheduled;
// sanitizers take the last.
enum { FINISHING_ROUND = 3 };

static struct {
    struct thread *table;
    char *alternate_stacks;
    pthread_key_t exit_key;
} threads;

struct thread *thread_numbered(uint32_t id) {
    ASSERT(id < MAX_THREADS);
    return &threads.table[id];
}

struct thread *thread_with_tid(pid_t tid) {
    EACH_THREAD (thread)
        if (thread->tid == tid)
            return thread;
    return NULL;
}

struct thread *thread_with_handle(pthread_t handle) {
    EACH_THREAD (thread)
        if (thread->handle == handle)
            return thread;
    return NULL;
}

static struct thread *enlist(void) {
    struct thread *thread = thread_numbered(scheduler.created), **link = &scheduler.live;
    thread->id = scheduler.created++;
    thread->state = THREAD_FINISHED;
    thread->wait.deadline = NEVER;
    sched_set_state(thread, THREAD_RUNNABLE);
    while (*link)
        link = &(*link)->next;
    return *link = thread;
}

static void delist(struct thread *thread) {
    struct thread **link = &scheduler.live;
    while (*link != thread)
        link = &(*link)->next;
    *link = thread->next;
    sched_set_state(thread, THREAD_FINISHED);
}

static void finish(void *argument) {
    struct thread *self = argument;
    if (this_thread != self)
        return;
    if (++self->exit_round < FINISHING_ROUND) {
        pthread_setspecific(threads.exit_key, self);
        return;
    }
    sched_point(self, POINT_SYNC, CALLER);
    runtime_enter(self);
    sched_wake(WAIT_JOIN, self, INT_MAX, 0);
    RUN_HOOKS(on_thread_exit, self);
    stack_t present = {0};
    if (SYS(sigaltstack, NULL, &present) == 0 &&
        present.ss_sp == threads.alternate_stacks + (size_t)self->id * ALTERNATE_STACK_SIZE)
        SYS(sigaltstack, &self->former_alternate_stack);
    sched_lock(self);
    delist(self);
    scheduler.leaving = self;
    if (scheduler.live)
        sched_pass_turn(self, STRETCH_EXIT);
    else // The main thread left by pthread_exit(), so libc now calls exit().
        spin_unlock(&scheduler.lock);
    this_thread = NULL;
}

static void adopt(struct thread *self) {
    this_thread = self;
    self->tid = (pid_t)SYS(gettid);
    stack_t alternate = {.ss_sp = threads.alternate_stacks + (size_t)self->id * ALTERNATE_STACK_SIZE,
                         .ss_size = ALTERNATE_STACK_SIZE};
    SYS(sigaltstack, &alternate, &self->former_alternate_stack);
}

void threads_start(void) {
    threads.table = reserve_pages(MAX_THREADS * sizeof(struct thread));
    threads.alternate_stacks = reserve_pages((size_t)MAX_THREADS * ALTERNATE_STACK_SIZE);
    if (!threads.table || !threads.alternate_stacks)
        runtime_give_up("cannot reserve address space; lift the limits on virtual memory and on data (ulimit "
                        "-v, ulimit -d)");
    pthread_key_create(&threads.exit_key, finish);
    snapshot_init();
    extern void *__libc_stack_end;
    struct thread *self = scheduler.running = enlist();
    self->handle = pthread_self();
    self->stack_top = (uintptr_t)__libc_stack_end;
    adopt(self);
    pthread_setspecific(threads.exit_key, self);
}

void threads_forget_finished(void) {
    uint32_t kept = 0;
    snapshot_await_leaver();
    EACH_THREAD (thread) {
        kept = thread->id + 1;
        fill_bytes(thread->pending, 0, sizeof thread->pending);
    }
    fill_bytes(thread_numbered(kept), 0, (scheduler.created - kept) * sizeof(struct thread));
    scheduler.created = kept;
}

static void *thread_main(void *argument) {
    struct thread *self = argument;
    self->inside = 1;
    self->stack_top = (uintptr_t)__builtin_frame_address(0);
    adopt(self);
    sched_park(self);
    pthread_setspecific(threads.exit_key, self);
    runtime_leave(self);
    void *result = self->start(self->argument);
    __asm__ volatile(""); // Keep this frame, which marks the top of the stack.
    return result;
}

int thread_create(pthread_t *handle, const pthread_attr_t *attributes, void *(*start)(void *), void *argument,
                  uintptr_t caller) {
    struct thread *self = this_thread;
    sched_point(self, POINT_SYNC, caller);
    runtime_enter(self);
    sched_lock(self);
    struct thread *thread = enlist();
    spin_unlock(&scheduler.lock);
    thread->start = start;
    thread->argument = argument;
    thread->blocked_signals = self->blocked_signals;
    thread->started_by_interpreter = is_interpreter_module(module_at(caller));
    RUN_HOOKS(on_thread_numbered, thread);
    pthread_attr_t changed;
    EACH_REGISTERED (change, change_thread_attributes)
        attributes = (*change)(thread, attributes, &changed);
    int status = REAL(pthread_create)(handle, attributes, thread_main, thread);
    sched_lock(self);
    if (status) {
        delist(thread);
    } else {
        thread->handle = *handle;
        RUN_HOOKS(on_thread_created, thread);
        if (!scheduler.watcher)
            watchdog_appoint(self, self);
    }
    spin_unlock(&scheduler.lock);
    if (!status && runtime.tracing)
        RUN_HOOKS(on_order, self, thread);
    runtime_leave(self);
    sched_point(self, POINT_WOKE, caller);
    return status;
}

int thread_join(pthread_t handle, void **result, int64_t deadline, int timeout_status, uintptr_t caller) {
    struct thread *self = this_thread, *thread;
    sched_point(self, POINT_SYNC, caller);
    while ((thread = thread_with_handle(handle)) && thread != self) {
        if (timeout_status != EBUSY)
            sched_test_cancel(self);
        if (sched_block(self, (struct wait){.kind = WAIT_JOIN, .object = thread, .deadline = deadline}) ==
            WAKE_TIMEOUT)
            return timeout_status;
    }
    int cancel_state; // A cancellation must not unwind from inside the runtime.
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    runtime_enter(self);
    for (uint32_t id = scheduler.created; runtime.tracing && id--;)
        if (thread_numbered(id)->handle == handle) {
            RUN_HOOKS(on_order, thread_numbered(id), self);
            break;
        }
    int status = REAL(pthread_join)(handle, result);
    runtime_leave(self);
    pthread_setcancelstate(cancel_state, NULL);
    return status;
}

// libc would cancel the thread at once only in its own waits. So ours end, and test for it themselves. A
// parked thread must not unwind without the turn, so it cancels itself when it next has it.
int thread_cancel(struct thread *thread) {
    struct thread *self = this_thread;
    runtime_enter(self);
    sched_lock(self);
    bool is_away = thread->state == THREAD_AWAY;
    thread->cancelled = true;
    if (!is_away)
        signals_defer(thread, CANCEL_SIGNAL, SI_TKILL);
    if (thread->state == THREAD_BLOCKED) {
        thread->wake_reason = WAKE_CALLED;
        sched_set_state(thread, THREAD_RUNNABLE);
    }
    spin_unlock(&scheduler.lock);
    runtime_leave(self);
    return is_away ? REAL(pthread_cancel)(thread->handle) : 0;
}
