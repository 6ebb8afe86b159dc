#include "runtime/faults/alloc.h"

#include "runtime/oracles/failure.h"
#include "runtime/oracles/unwind.h"
#include "runtime/play.h"
#include "runtime/python/python.h"
#include "runtime/record.h"

// With no memory at all, CPython can retry for ever. That is a note, and not worth the wait.
enum { MOST_FAILURES = 2000 };

static struct {
    bool stopped, lasting;
    unsigned failures;
    const struct thread *last_thread;
    uint32_t last_step;
} famine;

void alloc_begin_run(void) {
    famine.stopped = runtime.channel->abilities.python;
    famine.lasting = false;
    famine.failures = 0;
}

void alloc_request(struct thread *self, const struct choice *choice) {
    self->pending_alloc = choice;
}

void alloc_allow_failures(bool allowed) {
    famine.stopped = !allowed;
}

bool alloc_just_failed(const struct thread *self) {
    return famine.failures && self == famine.last_thread && self->steps == famine.last_step;
}

// Directly, with no Python code in between. Few frames count, as the evaluation loop may be split into parts.
static bool is_under_extension(void) {
    uint64_t frames[7];
    uint32_t depth, count = unwind_native(frames, LENGTH_OF(frames), LENGTH_OF(frames), NULL, &depth);
    for (uint32_t i = 0; i < count; i++) {
        const struct module *module = module_at(frames[i] & ~FRAME_INTERRUPTED);
        if (python_evaluates_at(frames[i] & ~FRAME_INTERRUPTED))
            return false;
        if (module && (module->in_focus || module->is_third_party))
            return true;
    }
    return false;
}

static bool should_fail(struct thread *self) {
    if (famine.stopped || !runtime.running ||
        (modules_have_focus() && !(record_relevance(self) & EVENT_FOCUS)))
        return false;
    if (self->pending_alloc) {
        famine.lasting |= self->pending_alloc->value & 1;
        play_applied(self->pending_alloc, 0);
        self->pending_alloc = NULL;
    }
    runtime.result->excuses |= EXCUSE_OF(ALLOC);
    if (famine.failures || !is_under_extension())
        runtime.result->excuses |= EXCUSE_LOST_EXCEPTION;
    famine.last_thread = self;
    famine.last_step = self->steps;
    if (++famine.failures > MOST_FAILURES)
        failure_here(KIND_LIVELOCK, "allocations keep failing");
    return true;
}

bool alloc_point(struct thread *self, enum point_kind kind, uintptr_t caller) {
    sched_point(self, kind, caller);
    if (!self->pending_alloc && !famine.lasting)
        return true;
    runtime_enter(self);
    bool fails = should_fail(self);
    runtime_leave(self);
    return !fails;
}
