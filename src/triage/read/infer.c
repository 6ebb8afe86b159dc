#include "triage/read/infer.h"

#include "util/files.h"
#include "util/scan.h"
#include "util/text.h"

enum { TOP_FRAMES = 12 };

static bool top_has(const struct stack *stack, size_t depth, const char *names) {
    for (size_t i = 0; i < stack->count && i < depth; i++)
        if (name_in(stack->items[i].function, names))
            return true;
    return false;
}

bool stack_is_failing(const struct stack *stack) {
    for (size_t i = 0; i < stack->count && i < TOP_FRAMES; i++)
        if (frame_is_signal(&stack->items[i]))
            return true;
    return top_has(stack, TOP_FRAMES, "raise __GI_raise abort __GI_abort *pthread_kill* *FatalError*");
}

bool stack_is_waiting(const struct stack *stack) {
    return top_has(
        stack, 3,
        "*futex* *cond_wait* *cond_timedwait* *sem_wait* *sem_timedwait* *lll_lock_wait* *nanosleep* "
        "*epoll_wait *poll *select *accept *accept4 *_recv recv read __GI___libc_read __libc_read *waitpid "
        "*wait4 syscall __syscall_cancel* *pthread_join *pthread_clockjoin* *sched_yield __psynch_* "
        "__semwait_signal __workq_kernreturn mach_msg* kevent gomp_*wait* do_wait do_spin");
}

bool stack_starts_with(const struct stack *stack, const struct stack *start) {
    if (start->count > stack->count)
        return false;
    for (size_t i = 0; i < start->count; i++) {
        const struct frame *whole = &stack->items[i], *part = &start->items[i];
        bool same = whole->function || part->function ? text_equals(whole->function, part->function)
                                                      : whole->offset == part->offset;
        bool cut = i && i + 1 == start->count &&
                   (!part->function || text_starts_with(whole->function, part->function));
        if (!same && !cut)
            return false;
    }
    return true;
}

// The signal frame has no symbol of its own: it shows as a bare offset in libc, or under a neighbour's name.
static bool could_be_signal_frame(const struct frame *frame) {
    return frame_is_signal(frame) ||
           (frame->module && name_in(path_name(frame->module), "libc.so* libc-2* libpthread*") &&
            (!frame->function || name_in(frame->function, "killpg *sigaction")));
}

// False at the bottom of a stack, where libc's frames start the thread.
static bool anything_matters_from(const struct stack *stack, size_t start) {
    for (size_t i = start; i < stack->count; i++)
        if (frame_matters(&stack->items[i]))
            return true;
    return false;
}

void mark_reporter_frames(struct stack *stack) {
    enum { DEEPEST_SIGNAL_FRAME = 6 };
    // A trace that starts in libc is glibc's own, printed without any signal.
    if (!stack->count || could_be_signal_frame(&stack->items[0]))
        return;
    for (size_t i = 1; i < stack->count && i <= DEEPEST_SIGNAL_FRAME; i++) {
        if (could_be_signal_frame(&stack->items[i]) && anything_matters_from(stack, i + 1)) {
            stack->items[i].signal = true;
            while (i--)
                stack->items[i].reporter = true;
            return;
        }
    }
}

// Recursion that starts near the top and is either deep, or still going where the trace was cut off.
static bool overflows(const struct crash_report *report) {
    enum { NEAR_TOP = 40, DEEP = 100, VERY_DEEP = 2000 };
    const struct stack *stack = &report->native;
    struct recursion cycle;
    if (!stack_find_recursion(stack, &cycle) || cycle.start > NEAR_TOP)
        return false;
    bool own = false, python = false;
    for (size_t i = cycle.start; i < cycle.start + cycle.length; i++) {
        own |= stack->items[i].function && !frame_is_call_machinery(&stack->items[i]);
        python |= frame_runs_python(&stack->items[i]);
    }
    size_t covered = cycle.length * cycle.repeats;
    bool to_the_end = cycle.start + covered + cycle.length > stack->count;
    if (report->depth >= VERY_DEEP)
        return true;
    return python || !own ? covered >= 2 * DEEP : covered >= DEEP || (to_the_end && covered >= 9);
}

static enum kind kind_from_frames(const struct stack *stack) {
    static const struct {
        const char *functions;
        enum kind kind;
    } causes[] = {{"malloc_printerr* __malloc_assert malloc_report", KIND_HEAP_CORRUPTION},
                  {"*__assert_fail* __assert_rtn", KIND_ASSERTION},
                  {"Py_FatalError _Py_FatalError* _PyObject_AssertFailed fatal_error", KIND_FATAL_ERROR},
                  {"__stack_chk_fail*", KIND_STACK_BUFFER_OVERFLOW}};
    for (size_t i = 0; i < COUNT_OF(causes); i++)
        if (top_has(stack, TOP_FRAMES, causes[i].functions))
            return causes[i].kind;
    return KIND_NONE;
}

// Whether the abort is that of a crash handler, which caught some other signal.
static bool hides_signal(const struct crash_report *report) {
    const struct stack *stack = &report->native;
    size_t first = stack_first_that_matters(stack);
    bool raised = false, caught = false;
    for (size_t i = 0; i < first; i++) {
        caught |= raised && frame_is_signal(&stack->items[i]);
        raised = !frame_is_signal(&stack->items[i]) && (raised || frame_raises(&stack->items[i]));
    }
    return caught && !raised;
}

// The handler's name may tell which signal it caught.
static bool handles_segv(const struct stack *stack) {
    size_t first = stack_first_that_matters(stack);
    for (size_t i = 0; i < first; i++)
        if (lower_name_in(stack->items[i].function, "*segv* *segfault*"))
            return true;
    return false;
}

static enum kind kind_from_shape(const struct crash_report *report, bool every_thread_waits) {
    enum kind named = report->kind_id;
    bool may_hide_cause = !named || named == KIND_ABORT;
    if (may_hide_cause && kind_from_frames(&report->native))
        return kind_from_frames(&report->native);
    if (may_hide_cause && handles_segv(&report->native))
        return overflows(report) ? KIND_STACK_OVERFLOW : KIND_SEGV;
    if ((!named || named == KIND_SEGV || named == KIND_BUS_ERROR) && overflows(report))
        return KIND_STACK_OVERFLOW;
    if (every_thread_waits && (!named || named == KIND_TIMEOUT))
        return KIND_DEADLOCK;
    if (!may_hide_cause)
        return named;
    bool aborts = named || top_has(&report->native, TOP_FRAMES, "abort __GI_abort");
    return aborts && !hides_signal(report) ? KIND_ABORT : KIND_UNKNOWN;
}

void infer_kind(struct crash_report *report, bool every_thread_waits) {
    enum kind kind = kind_from_shape(report, every_thread_waits);
    if (kind != report->kind_id)
        crash_report_set_kind(report, kind);
}
