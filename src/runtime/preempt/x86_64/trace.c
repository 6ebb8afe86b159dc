// Each thread's log of accesses, and the start and end of a trace.
#include "runtime/preempt/x86_64/trace.h"

#include "runtime/preempt/preempt.h"

#include <sys/mman.h>

// Short, so that the Python code at its end stands for all of it.
enum { LOG_LENGTH = 64, LOG_SPACING = 1 << 16, HUGE_PAGE = 2 << 20, REUSED_STACK = 128 << 10 };

bool trace_is_on;
THREAD_LOCAL struct logged *trace_cursor;
static THREAD_LOCAL struct logged *log_start;
static THREAD_LOCAL bool in_target; // What is logged while the runtime calls into a library is dropped.
static char *logs;

void *trace_reserve(size_t size) {
    char *pages = reserve_pages(size + HUGE_PAGE);
    if (!pages)
        return NULL;
    pages += -(uintptr_t)pages % HUGE_PAGE;
    SYS(madvise, pages, size, MADV_HUGEPAGE);
    return pages;
}

void trace_begin(void) {
    logs = reserve_pages((size_t)(TRACED_THREADS + 1) * LOG_SPACING);
    trace_is_on = logs && cache_start() && conflicts_start();
    count_loss(LIMIT_UNWRITABLE_CODE, !trace_is_on);
    logs += -(uintptr_t)logs % LOG_SPACING;
}

void trace_drain(void) {
    struct thread *self = this_thread;
    if (self && in_target && trace_is_on && self == scheduler.running && trace_cursor > log_start)
        conflicts_add(self, log_start, (size_t)(trace_cursor - log_start));
    trace_cursor = log_start;
}

__attribute__((noinline)) void trace_drain_natively(void) {
    trace_drain();
    __asm__ volatile("");
}

void trace_flush(struct thread *self) {
    (void)self;
    if (trace_cursor != log_start)
        trace_drain_natively();
    in_target = false;
}

void trace_resume(struct thread *self) {
    if (self->id >= TRACED_THREADS)
        return;
    trace_cursor = log_start = (struct logged *)(logs + (size_t)(self->id + 1) * LOG_SPACING) - LOG_LENGTH;
    in_target = true;
    if (!self->traced && !self->steps && self->id) // A new thread may have an old one's stack.
        conflicts_forget(self->stack_top - REUSED_STACK,
                         (uintptr_t)__builtin_thread_pointer() + 4096 - self->stack_top + REUSED_STACK);
    self->traced = true;
    cache_enter(); // Generated code, or a longjmp out of a signal handler, may have left the cache.
}

// The cache acts on calls to these two. Their bodies differ so that they are not merged.
__attribute__((noinline)) void trace_note_fresh(const void *start, size_t size) {
    __asm__ volatile("nop" : : "D"(start), "S"(size));
}

__attribute__((noinline)) void trace_note_write(const void *start, size_t size) {
    __asm__ volatile("" : : "D"(start), "S"(size));
}

void trace_finish(void) {
    if (trace_is_on)
        conflicts_publish();
    trace_is_on = false;
}
