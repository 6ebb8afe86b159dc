#include "triage/read/infer.h"

#include "util/files.h"
#include "util/scan.h"
#include "util/text.h"

#include <string.h>

enum { TOP_FRAMES = 12, WAIT_FRAMES = 7 };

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

bool stack_waits_for_lock(const struct stack *stack) {
    return top_has(stack, WAIT_FRAMES,
                   "*lll_lock_wait* *mutex_lock* *rwlock_* *pthread_join *pthread_clockjoin* "
                   "__psynch_mutexwait take_gil "
                   "PyMutex_Lock _PyMutex_Lock*");
}

bool stack_waits_for_thread(const struct stack *stack) {
    return top_has(stack, WAIT_FRAMES,
                   "*futex* *cond_wait* *cond_timedwait* *sem_wait* *sem_timedwait* __psynch_* "
                   "syscall *sched_yield gomp_*wait* do_wait do_spin");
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

bool frame_could_be_signal(const struct frame *frame) {
    static const char neighbours[] = "killpg *sigaction *funlockfile _L_unlock_*";
    if (frame_is_signal(frame) || (!frame->module && name_in(frame->function, neighbours)))
        return true;
    return frame->module && name_in(path_name(frame->module), "libc.so* libc-2* libpthread*") &&
           (!frame->function || name_in(frame->function, neighbours));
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
    if (!stack->count || frame_could_be_signal(&stack->items[0]))
        return;
    for (size_t i = 1; i < stack->count && i <= DEEPEST_SIGNAL_FRAME; i++) {
        if (frame_could_be_signal(&stack->items[i]) && anything_matters_from(stack, i + 1)) {
            stack->items[i].signal = true;
            while (i--)
                stack->items[i].reporter = true;
            return;
        }
    }
}

void mark_known_reporters(struct stack *stack) {
    // What a failed CHECK passes through. Abseil's names hold its version.
    static const char loggers[] =
        "google::LogMessage* google::logging_fail google::DumpStackTraceAndExit "
        "*::log_internal::* *::raw_log_internal::* ray::RayLog::* folly::LogStream* "
        "folly::LogCategory::* folly::detail::safe_assert_*";
    size_t end = 0;
    const char *module = NULL; // the handler's own, whose static functions have no names
    for (size_t i = 0; i < stack->count && i < end + TOP_FRAMES; i++) {
        const struct frame *frame = &stack->items[i];
        if ((frame_is_crash_handler(frame) && !frame_matters(frame)) || name_in(frame->function, loggers) ||
            (end && i == end && name_in(frame->function, "SignalHandler sig_handler")))
            end = i + 1, module = frame->module;
        else if (i == end && !frame->function && text_equals(frame->module, module))
            end = i + 1;
        else if (frame_matters(frame) && frame->function)
            break;
    }
    if (end && end < stack->count && frame_could_be_signal(&stack->items[end]))
        stack->items[end].signal = true;
    while (end--)
        stack->items[end].reporter |= !frame_raises(&stack->items[end]);
}

void insert_faulting_frame(struct stack *stack, struct frame *faulting) {
    size_t at = 0;
    while (at < stack->count && (stack->items[at].reporter || frame_is_crash_handler(&stack->items[at])))
        stack->items[at++].reporter = true;
    if (at < stack->count && (!stack->items[at].function || frame_could_be_signal(&stack->items[at])))
        stack->items[at++].reporter = true;
    if (!faulting || (at < stack->count && text_equals(stack->items[at].function, faulting->function)))
        return;
    VEC_PUSH(stack, *faulting);
    memmove(stack->items + at + 1, stack->items + at, (stack->count - 1 - at) * sizeof *stack->items);
    stack->items[at] = *faulting;
    *faulting = (struct frame){0};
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

static enum kind kind_from_shape(const struct crash_report *report, enum waiting waiting) {
    enum kind named = report->kind_id;
    bool may_hide_cause = !named || named == KIND_ABORT;
    if (may_hide_cause && kind_from_frames(&report->native))
        return kind_from_frames(&report->native);
    if (may_hide_cause && handles_segv(&report->native))
        return overflows(report) ? KIND_STACK_OVERFLOW : KIND_SEGV;
    if ((!named || named == KIND_SEGV || named == KIND_BUS_ERROR) && overflows(report))
        return KIND_STACK_OVERFLOW;
    if (waiting && (!named || named == KIND_TIMEOUT))
        return waiting == THREADS_WAIT_FOR_THREADS ? KIND_DEADLOCK : KIND_TIMEOUT;
    if (!may_hide_cause)
        return named;
    bool aborts = named || top_has(&report->native, TOP_FRAMES, "abort __GI_abort");
    return aborts && !hides_signal(report) ? KIND_ABORT : KIND_UNKNOWN;
}

void infer_kind(struct crash_report *report, enum waiting waiting) {
    enum kind kind = kind_from_shape(report, waiting);
    if (kind != report->kind_id)
        crash_report_set_kind(report, kind);
}
