// Whether two reports, of different origin and detail, show one crash.
#include "triage/crash/report.h"
#include "util/files.h"
#include "util/scan.h"
#include "util/text.h"

#include <string.h>

enum verdict { DIFFERENT, UNKNOWN, SAME };
enum { COMPARED_FRAMES = 8 };

// What leaves memory in a state that can fail in another way later.
#define DAMAGE_KINDS                                                                                         \
    OWNERSHIP_KINDS, GC_KINDS, KIND_HEAP_BUFFER_OVERFLOW, KIND_ALLOC_DEALLOC_MISMATCH, KIND_NO_THREAD_STATE, \
        KIND_DATA_RACE, KIND_CALLBACK_FIRED_TWICE, KIND_SIGNAL_UNSAFE_CALL
// The sanitizers' kinds that have no row are nearly all bad accesses.
#define OVERRUN_KINDS KIND_STACK_BUFFER_OVERFLOW, KIND_BUFFER_OVERFLOW, KIND_OTHER

static const struct {
    const enum kind *effects, *causes;
} disguises[] = {
    {KINDS(KIND_SEGV, KIND_BUS_ERROR),
     KINDS(DAMAGE_KINDS, OVERRUN_KINDS, KIND_SEGV, KIND_BUS_ERROR, KIND_STACK_OVERFLOW,
           KIND_USE_OF_UNINITIALIZED_VALUE, KIND_UNDEFINED_BEHAVIOR)},
    {KINDS(KIND_ABORT), KINDS(DAMAGE_KINDS, OVERRUN_KINDS, KIND_ASSERTION, KIND_FATAL_ERROR, KIND_PANIC)},
    {KINDS(KIND_HEAP_CORRUPTION, KIND_DOUBLE_FREE, KIND_INVALID_FREE), KINDS(DAMAGE_KINDS)},
    {KINDS(KIND_HEAP_USE_AFTER_FREE), KINDS(KIND_POOL_USE_AFTER_RELEASE, KIND_DATA_RACE)},
    {KINDS(KIND_FATAL_ERROR, KIND_ASSERTION), KINDS(DAMAGE_KINDS, KIND_FATAL_ERROR, KIND_BAD_ERROR_RETURN)},
    {KINDS(KIND_TIMEOUT, KIND_KILLED), KINDS(KIND_DEADLOCK, KIND_LIVELOCK, KIND_TIMEOUT)},
    {KINDS(KIND_EXCEPTION), KINDS(KIND_BAD_ERROR_RETURN, KIND_PANIC)},
};

static bool can_show_as(enum kind cause, enum kind effect) {
    for (size_t i = 0; i < COUNT_OF(disguises); i++)
        if (kind_in(effect, disguises[i].effects) && kind_in(cause, disguises[i].causes))
            return true;
    return effect == KIND_UNKNOWN && cause != KIND_THREAD_LEAK &&
           !kind_has(cause, KIND_IS_LEAK | KIND_IS_ORDINARY);
}

bool crash_kinds_agree(enum kind first, enum kind second) {
    return first == second || can_show_as(first, second) || can_show_as(second, first);
}

// The words of a message without what varies: numbers, addresses, paths, and the prefix that only some have.
static char *essence_of(const char *message) {
    const char *at = text_after(message, "Fatal Python error:");
    char *essence = xalloc(strlen(message) + 1), *out = essence;
    for (at = at ? at : message; *at;) {
        const char *end = strchrnul(at, ' ');
        if (!is_digit(*at) && !memchr(at, '/', (size_t)(end - at)))
            for (; at < end && !(at[0] == '0' && at[1] == 'x'); at++)
                if (is_lower(*at) || is_upper(*at))
                    *out++ = (char)(*at | 0x20);
        at = skip_spaces(end);
    }
    return essence;
}

bool crash_messages_agree(const char *first, const char *second) {
    enum { TELLING_LENGTH = 12 };
    if (!first || !second)
        return false;
    char *one = essence_of(first), *other = essence_of(second);
    bool agree = text_equals(one, other) || (strlen(other) >= TELLING_LENGTH && strstr(one, other)) ||
                 (strlen(one) >= TELLING_LENGTH && strstr(other, one));
    free(one);
    free(other);
    // Python 3.8 reworded this one, and Jostle's own check has its own words for it.
    return agree || (strstr(first, "already tracked") && strstr(second, "already tracked"));
}

// The frames of a stack that tell one failure from another.
struct telling {
    const struct frame *frames[COMPARED_FRAMES];
    size_t count;
};

static struct telling telling_of(const struct stack *stack) {
    struct telling telling;
    telling.count = stack_telling_frames(stack, telling.frames, COMPARED_FRAMES);
    if (telling.count == 1 && !frame_matters(telling.frames[0]))
        telling.count = 0;
    return telling;
}

static bool has_function(const struct telling *telling, size_t depth, const char *function) {
    for (size_t i = 0; i < telling->count && i < depth; i++) {
        if (same_function(telling->frames[i]->function, function))
            return true;
        depth += telling->frames[i]->inlined;
    }
    return false;
}

static size_t count_shared(const struct telling *first, const struct telling *second, size_t *named) {
    size_t shared = 0;
    for (size_t i = 0; i < first->count; i++) {
        *named += first->frames[i]->function && !first->frames[i]->inlined;
        shared += has_function(second, COMPARED_FRAMES, first->frames[i]->function);
    }
    return shared;
}

static bool same_module(const struct frame *first, const struct frame *second) {
    char *one = frame_name(&(struct frame){.module = first->module});
    char *other = frame_name(&(struct frame){.module = second->module});
    // CPython is a library in some builds and a program in others.
    bool same = text_equals(one, other) ||
                (name_in(one, "python* libpython*") && name_in(other, "python* libpython*"));
    free(one);
    free(other);
    return same;
}

// Whether the top of `first` is near the top of `second`. Up to three frames there may have been inlined
// away.
static bool top_is_near(const struct telling *first, const struct telling *second) {
    for (size_t i = 0; i < first->count; i++) {
        if (has_function(second, i ? 1 : 4, first->frames[i]->function))
            return true;
        if (!first->frames[i]->inlined)
            break;
    }
    return false;
}

static enum verdict compare_native(const struct stack *first_stack, const struct stack *second_stack) {
    struct telling first = telling_of(first_stack), second = telling_of(second_stack);
    if (!first.count || !second.count)
        return UNKNOWN;
    const struct frame *top = first.frames[0], *other_top = second.frames[0];
    size_t named = 0, other_named = 0, shared = count_shared(&first, &second, &named);
    count_shared(&second, &first, &other_named);
    if (top->function && other_top->function) {
        bool callers_agree = shared >= 2 || named < 2 || other_named < 2;
        if (!callers_agree || !(top_is_near(&first, &second) || top_is_near(&second, &first)))
            return DIFFERENT;
        // Any Python code may crash in the interpreter's own loop.
        return frame_is_call_machinery(top) ? UNKNOWN : SAME;
    }
    if (top->module && other_top->module && !same_module(top, other_top))
        return DIFFERENT;
    if (shared || (top->offset && top->offset == other_top->offset))
        return SAME;
    return !top->function && !other_top->function && top->offset && other_top->offset ? DIFFERENT : UNKNOWN;
}

static enum verdict compare_cycles(const struct stack *first, const struct stack *second) {
    struct recursion cycle;
    if (!stack_find_recursion(first, &cycle))
        return UNKNOWN;
    enum verdict verdict = UNKNOWN;
    for (size_t i = cycle.start; i < cycle.start + cycle.length; i++) {
        const struct frame *frame = &first->items[i];
        if (!frame->function || !frame_matters(frame) || frame_is_call_machinery(frame))
            continue;
        VEC_EACH (other, second) {
            if (same_function(frame->function, other->function))
                return SAME;
            if (other->function && frame_matters(other))
                verdict = DIFFERENT;
        }
    }
    return verdict;
}

static enum verdict compare_python(const struct crash_report *first, const struct crash_report *second) {
    if (!first->python.count || !second->python.count || first->python_bystander || second->python_bystander)
        return UNKNOWN;
    const struct frame *one = &first->python.items[stack_first_that_matters(&first->python)];
    const struct frame *other = &second->python.items[stack_first_that_matters(&second->python)];
    if (!same_function(one->function, other->function) ||
        (one->file && other->file && !text_equals(path_name(one->file), path_name(other->file))))
        return DIFFERENT;
    // A module's body does many things, so there only the line tells.
    bool whole_module = text_equals(one->function, "<module>") && one->line && other->line;
    return whole_module && one->line != other->line ? DIFFERENT : SAME;
}

static bool mentions_a_frame_of(const struct crash_report *prose, const struct crash_report *traced) {
    const struct stack *stacks[] = {&traced->native, &traced->freed, &traced->other, &traced->python};
    VEC_EACH (name, &prose->mentioned) {
        for (size_t i = 0; i < COUNT_OF(stacks); i++) {
            struct telling telling = telling_of(stacks[i]);
            if (has_function(&telling, COMPARED_FRAMES, *name))
                return true;
        }
        VEC_EACH (other, &traced->mentioned)
            if (same_function(*name, *other))
                return true;
    }
    return false;
}

static enum verdict compare_stacks(const struct crash_report *first, const struct crash_report *second) {
    enum verdict verdict = UNKNOWN;
    if (first->kind_id == KIND_STACK_OVERFLOW)
        verdict = compare_cycles(&first->native, &second->native);
    if (verdict == UNKNOWN && second->kind_id == KIND_STACK_OVERFLOW)
        verdict = compare_cycles(&second->native, &first->native);
    if (verdict != UNKNOWN)
        return verdict;
    // Either access of a race may be the one that is reported, or the one that crashes.
    if (compare_native(&first->other, &second->native) == SAME ||
        compare_native(&first->native, &second->other) == SAME)
        return SAME;
    return compare_native(&first->native, &second->native);
}

static bool has_telling_message(const struct crash_report *report) {
    return report->message && kind_in(report->kind_id, KINDS(KIND_FATAL_ERROR, KIND_ASSERTION));
}

// Without a backtrace, a panic is known by its line.
static enum verdict compare_panics(const struct crash_report *first, const struct crash_report *second) {
    if (first->kind_id != KIND_PANIC || second->kind_id != KIND_PANIC ||
        !(first->from_message || second->from_message))
        return UNKNOWN;
    const struct stack *placed = first->from_message ? &first->native : &second->native;
    const struct stack *other = first->from_message ? &second->native : &first->native;
    VEC_EACH (frame, other)
        if (frame->file && placed->items->file && frame->line == placed->items->line &&
            text_equals(path_name(frame->file), path_name(placed->items->file)))
            return SAME;
    return crash_messages_agree(first->message, second->message) &&
                   !(first->from_message && second->from_message)
               ? SAME
               : DIFFERENT;
}

bool crash_reports_match(const struct crash_report *first, const struct crash_report *second) {
    bool same_kind = text_equals(first->kind, second->kind); // by name, which tells KIND_OTHER's apart
    if (first->kind_id == second->kind_id ? !same_kind : !crash_kinds_agree(first->kind_id, second->kind_id))
        return false;
    if (compare_panics(first, second) != UNKNOWN)
        return compare_panics(first, second) == SAME;
    bool same_message = (has_telling_message(first) || has_telling_message(second)) &&
                        crash_messages_agree(first->message, second->message);
    if (has_telling_message(first) && has_telling_message(second) && !same_message)
        return false;
    enum verdict verdict = compare_stacks(first, second);
    if (same_message)
        return verdict != DIFFERENT || first->from_message || second->from_message;
    if (verdict == UNKNOWN)
        verdict = compare_python(first, second);
    if (verdict != UNKNOWN)
        return verdict == SAME;
    if (first->mentioned.count || second->mentioned.count)
        return mentions_a_frame_of(first, second) || mentions_a_frame_of(second, first);
    // Nothing else to go by: equal signatures, or an exact kind on a side that has no frames at all.
    char *one = crash_report_signature(first), *other = crash_report_signature(second);
    bool framed = crash_report_has_telling_frame(first) && crash_report_has_telling_frame(second);
    bool same = framed ? text_equals(one, other)
                       : same_kind && !kind_in(first->kind_id, KINDS(FAULT_KINDS, KIND_ABORT, KIND_KILLED));
    free(one);
    free(other);
    return same;
}
