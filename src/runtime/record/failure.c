#include "runtime/record/failure.h"

#include "runtime/base/modules.h"
#include "runtime/base/unwind.h"
#include "runtime/record/events.h"
#include "runtime/sched/wait_graph.h"

#include <stdlib.h>

enum { DEEPEST_STACK = 20000, SLOTS_FOR_CHOICES = MAX_STACKS / 4 };

static atomic_int dumps_awaited;
static THREAD_LOCAL bool is_reporting;

struct raw_stack *failure_new_stack(enum stack_role role) {
    static struct raw_stack overflow;
    uint32_t at = __atomic_fetch_add(&runtime.result->stack_count, 1, __ATOMIC_RELAXED);
    struct raw_stack *stack = at < MAX_STACKS ? &runtime.channel->stacks[at] : &overflow;
    count_loss(LIMIT_STACKS, at >= MAX_STACKS);
    fill_bytes(stack, 0, offsetof(struct raw_stack, native));
    stack->role = (uint8_t)role;
    stack->holder = -1;
    stack->thread = this_thread ? (uint16_t)this_thread->id : 0;
    return stack;
}

void failure_blame(uintptr_t code) {
    struct raw_stack *stack = failure_new_stack(STACK_CULPRIT);
    stack->native[stack->native_count++] = code;
}

void failure_capture(struct raw_stack *stack, const ucontext_t *context) {
    stack->thread = this_thread ? (uint16_t)this_thread->id : 0;
    stack->native_count =
        unwind_native(stack->native, MAX_NATIVE_FRAMES, context ? DEEPEST_STACK : MAX_NATIVE_FRAMES + 1,
                      context, &stack->depth);
    count_loss(LIMIT_NATIVE_FRAMES, stack->depth > stack->native_count);
    stack->python_count = 0;
    RUN_HOOKS(capture_python_stack, stack);
}

void failure_record_stack(enum stack_role role, unsigned index) {
    if (runtime.result->stack_count >= SLOTS_FOR_CHOICES) {
        count_loss(LIMIT_STACKS, 1);
        return;
    }
    struct raw_stack *stack = failure_new_stack(role);
    stack->index = (uint16_t)index;
    failure_capture(stack, NULL);
}

static struct raw_stack *dump(const struct thread *self, const ucontext_t *context) {
    struct raw_stack *stack = failure_new_stack(STACK_THREAD);
    if (self && (self->state == THREAD_BLOCKED || self->state == THREAD_AWAY)) {
        const struct thread *holder = wait_holder(&self->wait);
        stack->wait = (uint8_t)self->wait.kind;
        stack->holder = holder ? (int32_t)holder->id : -1;
    }
    stack->failed = self && self->is_stuck;
    stack->holds_gil = self && scheduler.gil_holder == self;
    failure_capture(stack, context);
    return stack;
}

static void dump_halted_thread(struct thread *self) {
    if (self && !is_reporting) {
        is_reporting = true;
        self->inside++;
        if (self->state != THREAD_FINISHED) {
            dump(self, NULL)->failed |= self == scheduler.running && runtime.result->kind == KIND_TIMEOUT;
            dumps_awaited--;
        }
    }
}
REGISTER(on_halt, dump_halted_thread);

static void dump_other_threads(const struct thread *self) {
    if (runtime.detached)
        return;
    EACH_THREAD (thread) {
        if (thread == self || !thread->handle)
            continue;
        dumps_awaited++;
        sched_order(thread, ORDER_HALT);
        if (!thread->parked && thread->tid)
            SYS(tgkill, SYS(getpid), thread->tid, CHANNEL_TICK_SIGNAL);
    }
    for (int naps = 0; dumps_awaited > 0 && naps < 10000; naps++)
        real_nap(50 * MICROSECOND);
}

// Returns only to the first thread that fails.
static void begin(enum kind kind) {
    if (!runtime_is_reporting()) {
        __sigaction(SIGABRT, &(struct sigaction){.sa_handler = SIG_DFL}, NULL);
        abort();
    }
    if (is_reporting)
        SYS(exit_group, 1);
    // A tick that is already on its way would halt the very thread that reports.
    SYS(rt_sigprocmask, SIG_BLOCK, &(uint64_t){UINT64_C(1) << (CHANNEL_TICK_SIGNAL - 1)}, NULL,
        sizeof(uint64_t));
    if (atomic_exchange(&runtime.failing, true))
        sched_halt(this_thread);
    is_reporting = true;
    if (this_thread)
        this_thread->inside++;
    runtime.result->kind = kind;
}

static _Noreturn void finish(const ucontext_t *context, bool failed) {
    struct thread *self = this_thread;
    const struct raw_stack *own = NULL;
    if (!self || self->state != THREAD_FINISHED) {
        struct raw_stack *stack = dump(self, context);
        stack->failed |= failed || (self == scheduler.running && runtime.result->kind == KIND_TIMEOUT);
        own = stack;
    }
    RUN_HOOKS(on_failure, own);
    modules_publish();
    record_switch(scheduler.running, STRETCH_FAILURE);
    if (runtime.channel->settings.in_place &&
        !context) { // Stop a debugger here; it has already seen any signal.
        __sigaction(SIGTRAP, &(struct sigaction){.sa_handler = SIG_IGN}, NULL);
        SYS(tgkill, SYS(getpid), SYS(gettid), SIGTRAP);
    }
    dump_other_threads(self);
    RUN_HOOKS(on_failure_recorded);
    for (;;)
        SYS(exit_group, 1);
}

#define COMPOSE_MESSAGE(format)                                                                        \
    do {                                                                                               \
        va_list arguments;                                                                             \
        va_start(arguments, format);                                                                   \
        text_compose_list(runtime.result->message, sizeof runtime.result->message, format, arguments); \
        va_end(arguments);                                                                             \
    } while (0)

void failure_here(enum kind kind, const char *format, ...) {
    begin(kind);
    COMPOSE_MESSAGE(format);
    finish(NULL, true);
}

void failure_at(const ucontext_t *context, enum kind kind, const char *format, ...) {
    begin(kind);
    COMPOSE_MESSAGE(format);
    finish(context, true);
}

void failure_of_all(enum kind kind, const char *message) {
    begin(kind);
    text_copy(runtime.result->message, sizeof runtime.result->message, message);
    finish(NULL, false);
}
