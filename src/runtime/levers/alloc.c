// The `alloc` lever: an allocation fails, once or from then on.
#include "runtime/base/unwind.h"
#include "runtime/heap/allocator.h"
#include "runtime/python/python.h"
#include "runtime/record/events.h"
#include "runtime/record/failure.h"
#include "runtime/record/play.h"

// With no memory at all, CPython can retry for ever. That is a note, and not worth the wait.
enum { MOST_FAILURES = 2000 };

static struct {
    bool is_lasting;
    unsigned count;
    uint32_t site; // in a search for leaks, where every call is to fail again
} failures;

static void begin_run(struct thread *self) {
    failures.is_lasting = false;
    failures.count = failures.site = self->failed_allocation_step = 0;
}

static void fail_the_next(struct thread *thread, const struct choice *choice) {
    thread->pending[LEVER_ALLOC] = choice;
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

static void inject(struct thread *self) {
    const struct choice *choice = self->pending[LEVER_ALLOC];
    self->pending[LEVER_ALLOC] = NULL;
    if (choice) {
        failures.is_lasting |= choice_value(choice);
        failures.site = runtime.channel->request.mode == MODE_LEAKS ? self->site : 0;
        play_applied(choice, 0);
    }
    play_excuse(LEVER_ALLOC);
    if (failures.count || !is_under_extension())
        runtime.result->excuses |= EXCUSE_LOST_EXCEPTION;
    self->failed_allocation_step = self->steps;
    if (++failures.count > MOST_FAILURES)
        failure_here(KIND_LIVELOCK, "allocations keep failing");
}

static bool should_fail(struct thread *self) {
    bool is_due =
        self->pending[LEVER_ALLOC] || failures.is_lasting || (failures.site && failures.site == self->site);
    if (!is_due || !runtime.in_target || !runtime.running)
        return false;
    runtime_enter(self);
    unsigned wanted = modules_have_focus()                                 ? EVENT_FOCUS
                      : runtime.channel->request.usual.keeps_to_extensions ? EVENT_EXTENSION
                                                                           : 0;
    bool fails = !wanted || (record_relevance(self) & wanted);
    if (fails)
        inject(self);
    runtime_leave(self);
    return fails;
}
REGISTER(fail_allocation, should_fail);

DEFINE_LEVER(ALLOC, .begin_run = begin_run, .play = fail_the_next);
