#include "runtime/arch/log.h"

#include "runtime/arch/cache.h"
#include "runtime/arch/probes.h"
#include "runtime/arch/translator.h"
#include "runtime/record/failure.h"

// Short, so that the Python code at its end stands for all of it.
enum { LOG_LENGTH = 64, LOG_SPACING = 1 << 16, REUSED_STACK = 128 << 10 };

THREAD_LOCAL struct logged_access *trace_cursor;
static THREAD_LOCAL struct logged_access *log_start;
static THREAD_LOCAL bool in_target; // What is logged while the runtime calls into a library is dropped.
static THREAD_LOCAL bool is_draining;
static char *logs;

void trace_begin(void) {
    logs = reserve_pages((size_t)(MAX_TRACED_THREADS + 1) * LOG_SPACING);
    runtime.tracing = logs && cache_start() && trace_start();
    count_loss(LIMIT_UNWRITABLE_CODE, !runtime.tracing);
    logs += -(uintptr_t)logs % LOG_SPACING;
}

static bool may_drain(const struct thread *self) {
    return self && in_target && !is_draining && runtime.tracing && self == scheduler.running;
}

void log_drain(void) {
    if (may_drain(this_thread) && trace_cursor > log_start) {
        is_draining = true;
        trace_add(this_thread, log_start, (size_t)(trace_cursor - log_start));
        is_draining = false;
    }
    trace_cursor = log_start;
}

__attribute__((noinline)) void log_end_stretch(void) {
    // What libc did last was for a wrapper, as on a mutex.
    while (trace_cursor > log_start && traced_instructions[trace_cursor[-1].instruction].in_libc)
        trace_cursor--;
    log_drain();
    if (may_drain(this_thread)) {
        trace_end_stretch(this_thread);
        probes_unmute();
    }
}

// Files the accesses logged so far under the thread's present locks.
static void flush(struct thread *self) {
    (void)self;
    if (in_target)
        log_end_stretch();
    in_target = false;
}
REGISTER(on_runtime_enter, flush);

// The watchdog takes the turn from a thread in mid-stretch.
static void unmute(void) {
    if (runtime.tracing)
        probes_unmute();
}
REGISTER(on_switch_in, unmute);

static void finish_on_failure(const struct raw_stack *own) {
    (void)own;
    if (in_target && runtime.result->kind != KIND_TIMEOUT) // That can strike in the trace's own code.
        log_end_stretch();
    trace_finish();
}
REGISTER(on_failure, finish_on_failure);

// Drops what was logged inside the runtime, and moves the thread into the code cache or out of it.
static void resume(struct thread *self) {
    count_loss(LIMIT_TRACED_THREADS, self->id >= MAX_TRACED_THREADS && !self->steps);
    bool is_new = !self->traced && !self->steps && self->id;
    self->traced = in_target = self->id < MAX_TRACED_THREADS && trace_begin_stretch(self);
    if (!in_target) {
        trace_cursor = log_start = NULL;
        cache_leave();
        return;
    }
    trace_cursor = log_start =
        (struct logged_access *)(logs + (size_t)(self->id + 1) * LOG_SPACING) - LOG_LENGTH;
    if (is_new) // It may have an old thread's stack.
        trace_forget(self, self->stack_top - REUSED_STACK,
                     (uintptr_t)__builtin_thread_pointer() + 4096 - self->stack_top + REUSED_STACK);
    cache_enter(); // Generated code, or a longjmp out of a signal handler, may have left the cache.
}
REGISTER(on_runtime_leave, resume);
