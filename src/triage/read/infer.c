#include "triage/read/infer.h"

#include "triage/scan.h"
#include "util/files.h"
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

void mark_reporter_frames(struct stack *stack) {
    enum { DEEPEST_SIGNAL_FRAME = 6 };
    // A trace that starts in libc is glibc's own, printed without any signal.
    if (!stack->count || could_be_signal_frame(&stack->items[0]))
        return;
    for (size_t i = 1; i < stack->count && i <= DEEPEST_SIGNAL_FRAME; i++) {
        bool thread_start =
            i + 2 >= stack->count || top_has(&(struct stack){stack->items + i, 2, 0}, 2, "__libc_start*");
        if (could_be_signal_frame(&stack->items[i]) &&
            !(thread_start && !stack->items[i].signal &&
              (i + 1 == stack->count || !frame_matters(&stack->items[i + 1])))) {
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
        own |= stack->items[i].function && !frame_is_plumbing(&stack->items[i]);
        python |= frame_runs_python(&stack->items[i]);
    }
    size_t covered = cycle.length * cycle.repeats;
    bool to_the_end = cycle.start + covered + cycle.length > stack->count;
    if (report->depth >= VERY_DEEP)
        return true;
    return python || !own ? covered >= 2 * DEEP : covered >= DEEP || (to_the_end && covered >= 9);
}

static const char *kind_from_frames(const struct stack *stack) {
    static const struct {
        const char *functions, *kind;
    } causes[] = {{"malloc_printerr* __malloc_assert malloc_report", "heap-corruption"},
                  {"*__assert_fail* __assert_rtn", "assertion"},
                  {"Py_FatalError _Py_FatalError* _PyObject_AssertFailed fatal_error", "fatal-error"},
                  {"__stack_chk_fail*", "stack-buffer-overflow"}};
    for (size_t i = 0; i < COUNT_OF(causes); i++)
        if (top_has(stack, TOP_FRAMES, causes[i].functions))
            return causes[i].kind;
    return NULL;
}

void infer_kind(struct crash_report *report, bool every_thread_waits) {
    const char *kind = NULL;
    if (!report->kind || text_equals(report->kind, "abort"))
        kind = kind_from_frames(&report->native);
    if (!kind && (!report->kind || name_in(report->kind, "segv bus-error")) && overflows(report))
        kind = "stack-overflow";
    if (!kind && every_thread_waits && (!report->kind || text_equals(report->kind, "timeout")))
        kind = "deadlock";
    if (!kind && !report->kind) {
        // An abort above a signal frame is a crash handler's, and hides the real signal.
        bool handled = false;
        for (size_t i = 0; i < report->native.count && i < TOP_FRAMES; i++)
            handled |= frame_is_signal(&report->native.items[i]);
        kind = !handled && top_has(&report->native, TOP_FRAMES, "abort __GI_abort") ? "abort" : "crash";
    }
    if (kind) {
        free(report->kind);
        report->kind = xstrdup(kind);
    }
}
