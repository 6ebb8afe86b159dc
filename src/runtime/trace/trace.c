#include "runtime/trace/trace.h"

#include "runtime/trace/accesses.h"
#include "runtime/trace/crowds.h"
#include "runtime/trace/history.h"
#include "runtime/trace/lock_sets.h"
#include "runtime/trace/order.h"
#include "runtime/trace/publish.h"
#include "runtime/trace/routine.h"

#include <sys/mman.h>

enum {
    // A thread that is left alone may still meet what the others did, so it is traced for this many steps.
    LONELY_STEPS = 8192,
};

struct traced_instruction *traced_instructions;
const struct thread *trace_calling_thread;

static struct {
    uint64_t judged_at; // the run's steps, when a stretch last began
    uint32_t lonely_steps;
} stretches;

void *trace_reserve(size_t size) {
    char *pages = reserve_pages(size + HUGE_PAGE);
    if (!pages)
        return NULL;
    pages += -(uintptr_t)pages % HUGE_PAGE;
    SYS(madvise, pages, size, MADV_HUGEPAGE);
    return pages;
}

bool trace_start(void) {
    return accesses_start() && history_start() && order_start() && lock_sets_start() && crowds_start() &&
           publish_start();
}

void trace_finish(void) {
    if (runtime.tracing)
        publish_crowds();
    runtime.tracing = false;
}

static bool is_skipped(const struct thread *self) {
    const struct trace_request *request = &runtime.channel->request.trace;
    for (uint32_t i = 0; i < request->skip_count && i < LENGTH_OF(request->skips); i++)
        if (request->skips[i].thread == self->id && self->steps >= request->skips[i].from &&
            self->steps < request->skips[i].to)
            return true;
    return false;
}

bool trace_begin_stretch(struct thread *self) {
    const struct request *request = &runtime.channel->request;
    if (request->mode != MODE_TRACE_CONFLICTS)
        return !request->trace.is_of_calls || self == trace_calling_thread;
    if (request->trace.is_of_calls)
        return accesses_begin_stretch(self, self == trace_calling_thread);
    bool is_new_step = stretches.judged_at != runtime.result->steps,
         is_alone = scheduler.runnable < 2 && !scheduler.timed_waits && !scheduler.polled_waits;
    stretches.judged_at = runtime.result->steps;
    if (!is_alone)
        stretches.lonely_steps = 0;
    bool is_dull =
        stretches.lonely_steps >= LONELY_STEPS || is_skipped(self) || routine_follows(self, is_new_step);
    stretches.lonely_steps += is_new_step && is_alone && !is_dull;
    count_loss(LIMIT_UNTRACED_STEPS, is_new_step && is_dull);
    return accesses_begin_stretch(self, !is_dull);
}

// The code cache acts on calls to these two. Their bodies differ so that they are not merged.
__attribute__((noinline)) void trace_note_fresh(const void *start, size_t size) {
    __asm__ volatile("nop" : : "r"(start), "r"(size));
}

__attribute__((noinline)) void trace_note_write(const void *start, size_t size) {
    __asm__ volatile("" : : "r"(start), "r"(size));
}
