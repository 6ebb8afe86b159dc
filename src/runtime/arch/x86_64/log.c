#include "runtime/arch/x86_64/log.h"

// Short, so that the Python code at its end stands for all of it.
enum { LOG_LENGTH = 64, LOG_SPACING = 1 << 16, REUSED_STACK = 128 << 10 };

THREAD_LOCAL struct logged_access *trace_cursor;
static THREAD_LOCAL struct logged_access *log_start;
static THREAD_LOCAL bool in_target; // What is logged while the runtime calls into a library is dropped.
static char *logs;

void trace_begin(void) {
    logs = reserve_pages((size_t)(MAX_TRACED_THREADS + 1) * LOG_SPACING);
    runtime.tracing = logs && cache_start() && conflicts_start();
    count_loss(LIMIT_UNWRITABLE_CODE, !runtime.tracing);
    logs += -(uintptr_t)logs % LOG_SPACING;
}

void trace_drain(void) {
    struct thread *self = this_thread;
    if (self && in_target && runtime.tracing && self == scheduler.running && trace_cursor > log_start)
        conflicts_add(self, log_start, (size_t)(trace_cursor - log_start));
    trace_cursor = log_start;
}

__attribute__((noinline)) void trace_drain_natively(void) {
    trace_drain();
    __asm__ volatile("");
}

// Files the accesses logged so far under the thread's present locks.
static void flush(struct thread *self) {
    (void)self;
    if (trace_cursor != log_start)
        trace_drain_natively();
    in_target = false;
}
REGISTER(on_runtime_enter, flush);

// Drops what was logged inside the runtime, and moves the thread into the code cache if need be.
static void resume(struct thread *self) {
    if (self->id >= MAX_TRACED_THREADS) {
        count_loss(LIMIT_TRACED_THREADS, !self->steps);
        return;
    }
    trace_cursor = log_start =
        (struct logged_access *)(logs + (size_t)(self->id + 1) * LOG_SPACING) - LOG_LENGTH;
    in_target = true;
    if (!self->traced && !self->steps && self->id) // A new thread may have an old one's stack.
        conflicts_forget(self->stack_top - REUSED_STACK,
                         (uintptr_t)__builtin_thread_pointer() + 4096 - self->stack_top + REUSED_STACK);
    self->traced = true;
    cache_enter(); // Generated code, or a longjmp out of a signal handler, may have left the cache.
}
REGISTER(on_runtime_leave, resume);
