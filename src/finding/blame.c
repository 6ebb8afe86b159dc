#include "finding/blame.h"

#include "finding/run_stacks.h"
#include "finding/story_frame.h"
#include "util/files.h"
#include "util/text.h"

#include <string.h>

// Goes through stacks, most telling first, until one names a binary other than CPython.
struct suspects {
    const struct channel *channel;
    struct symbols *symbols;
    char *blamed; // the path of a binary, or NULL
};

static bool is_settled(const struct suspects *suspects) {
    return suspects->blamed && !channel_is_cpython(suspects->channel, suspects->blamed);
}

// A crash inside CPython belongs to the extension that called it, unless Python code ran in between.
static void examine_frames(struct suspects *suspects, const struct stack *stack, size_t start,
                           size_t length) {
    bool has_frame = false;
    for (size_t i = start; i < stack->count && i - start < length && !is_settled(suspects); i++) {
        const struct frame *frame = &stack->items[i];
        if (frame->signal || (has_frame && frame_runs_python(frame)))
            break;
        if (!frame->module || !frame_matters(frame))
            continue;
        has_frame = true;
        if (!suspects->blamed || !channel_is_cpython(suspects->channel, frame->module)) {
            free(suspects->blamed);
            suspects->blamed = xstrdup(frame->module);
        }
    }
}

static void examine(struct suspects *suspects, const struct stack *stack) {
    examine_frames(suspects, stack, stack_first_that_matters(stack), stack->count);
}

static void examine_raw(struct suspects *suspects, const struct raw_stack *raw) {
    struct stack stack = {0};
    if (raw && !is_settled(suspects))
        symbols_resolve_stack(suspects->symbols, suspects->channel, raw, SIZE_MAX, &stack);
    examine(suspects, &stack);
    stack_free(&stack);
}

// CPython often trips over what an extension did earlier: a block that it freed, or an error that it let
// pass.
static void examine_history(struct suspects *suspects, const struct crash_report *report,
                            const struct plan *plan) {
    const struct channel *channel = suspects->channel;
    examine(suspects, &report->other);
    examine(suspects, &report->freed);
    examine_raw(suspects, channel_stack(channel, STACK_FREED, -1));
    examine(suspects, &report->allocated);
    examine_raw(suspects, channel_stack(channel, STACK_ALLOCATED, -1));
    for (uint32_t i = 0; i < channel->result.applied_count && i < MAX_CHOICES; i++) {
        size_t index = channel->applied[i].index;
        const struct choice *choice = index < plan->choices.count ? &plan->choices.items[index] : NULL;
        // After a lasting failure, the allocation that mattered may be any later one.
        bool is_one_failure = choice && choice->kind == CHOICE_ALLOC && !(choice->value & 1);
        // A thread that was stopped at an instruction was in the middle of the race.
        if (is_one_failure || (choice && choice->kind == CHOICE_PAUSE && choice->pc.module &&
                               choice->pc.module != channel->abilities.interpreter_module))
            examine_raw(suspects, channel_stack(channel, STACK_CHOICE, (int)i));
    }
}

// The innermost frame outside CPython, if it has called into CPython.
static const struct frame *caller_of_cpython(const struct channel *channel, const struct stack *stack) {
    size_t first = stack_first_that_matters(stack);
    for (size_t i = first; i < stack->count; i++)
        if (stack->items[i].module && frame_matters(&stack->items[i]) &&
            !channel_is_cpython(channel, stack->items[i].module))
            return i > first ? &stack->items[i] : NULL;
    return NULL;
}

// If an allocation fails and the crash follows within one call to CPython, the caller never got to check.
static bool crashed_in_failing_call(const struct suspects *suspects, const struct stack *failed,
                                    const struct plan *plan) {
    const struct channel *channel = suspects->channel;
    const struct frame *caller = caller_of_cpython(channel, failed);
    size_t index = channel->applied[0].index;
    const struct raw_stack *raw = channel_stack(channel, STACK_CHOICE, 0);
    if (!caller || !raw || index >= plan->choices.count || plan->choices.items[index].kind != CHOICE_ALLOC)
        return false;
    struct stack failing = {0};
    symbols_resolve_stack(suspects->symbols, channel, raw, SIZE_MAX, &failing);
    const struct frame *earlier = caller_of_cpython(channel, &failing);
    bool is_same =
        earlier && earlier->offset == caller->offset && text_equals(earlier->module, caller->module);
    stack_free(&failing);
    return is_same;
}

// A plain C library knows nothing of the GIL. The extension that called it should have let go of that.
static void examine_gil_holder(struct suspects *suspects, const struct stack *stack) {
    VEC_EACH (frame, stack) {
        if (frame_runs_python(frame))
            return;
        if (frame->module && frame_matters(frame) && !frame_is_cpython(frame) &&
            symbols_calls_python(suspects->symbols, frame->module)) {
            free(suspects->blamed);
            suspects->blamed = xstrdup(frame->module);
            return;
        }
    }
}

// The hang is named by its Python frames, so the interpreter only carries it.
static bool is_python_hang(const struct suspects *suspects, const struct outcome *outcome) {
    const struct crash_report *report = &outcome->report;
    if (!kind_has(report->kind_id, KIND_IS_HANG) || !report->python.count || !report->native.count ||
        is_settled(suspects))
        return false;
    const char *top = report->native.items[stack_first_that_matters(&report->native)].function;
    return !top || !strstr(outcome->signature, top) || story_is_nameless_python_wait(&report->native);
}

// The installed package whose Python code waits, directly or through the standard library's. NULL if it is
// the target's own code. The caller frees it.
static char *package_that_waits(const struct crash_report *report) {
    VEC_EACH (frame, &report->python) {
        const char *file = frame->file ? frame->file : "", *package = strstr(file, "-packages/");
        if (package) {
            package += strlen("-packages/");
            return text_format("%.*s", (int)strcspn(package, "/."), package);
        }
        if (!strstr(file, "/lib/python3") && !text_starts_with(file, "<frozen"))
            break;
    }
    return NULL;
}

static enum owner owner_of_extension(const char *path) {
    bool is_installed = strstr(path, "-packages/") || strstr(path, "/lib/lib") ||
                        text_starts_with(path, "/usr/") || text_starts_with(path, "/lib");
    return is_installed ? OWNER_LIBRARY : OWNER_TARGET;
}

static enum owner owner_of(const struct channel *channel, const char *path) {
    return channel_is_cpython(channel, path) ? OWNER_CPYTHON : owner_of_extension(path);
}

void blame_racers(struct finding *finding, const struct thread_stacks *one,
                  const struct thread_stacks *other) {
    const struct frame *halves[] = {story_extension_frame(&one->native),
                                    story_extension_frame(&other->native)};
    const struct frame *racer = halves[0] ? halves[0] : halves[1];
    // A library that the extension called, and that also shows the damage, keeps the blame.
    for (size_t i = 0; racer && i < one->native.count; i++)
        if (one->native.items[i].module && !frame_is_cpython(&one->native.items[i]) &&
            text_equals(path_name(one->native.items[i].module), finding->blame.module))
            return;
    if (!racer || finding_hangs_with_gil(finding))
        return;
    free(finding->blame.module);
    finding->blame = (struct blame){xstrdup(path_name(racer->module)), owner_of_extension(racer->module)};
}

// A script that Jostle wrote stands for the module that it calls.
static const char *name_of_target(const struct target *target) {
    bool is_generated =
        text_starts_with(target->path, "jostle.audit.") || text_starts_with(target->path, "jostle.generic.");
    return is_generated && target->focus.count ? target->focus.items[0] : path_name(target->path);
}

struct blame blame_find(const struct driver *driver, const struct plan *plan, const struct outcome *outcome,
                        struct symbols *symbols) {
    const struct crash_report *report = &outcome->report;
    struct suspects suspects = {driver->channel, symbols, NULL};
    struct recursion recursion;
    examine_raw(&suspects, channel_stack(driver->channel, STACK_CULPRIT, -1));
    if (report->kind_id == KIND_STACK_OVERFLOW && stack_find_recursion(&report->native, &recursion)) {
        examine_frames(&suspects, &report->native, recursion.start, recursion.length);
    } else if (!suspects.blamed && crashed_in_failing_call(&suspects, &report->native, plan)) {
        examine_frames(&suspects, &report->native, stack_first_that_matters(&report->native), 1);
    } else if (!suspects.blamed) {
        examine(&suspects, &report->native);
        const struct raw_stack *failed = channel_failed_stack(driver->channel);
        if (kind_has(report->kind_id, KIND_IS_HANG) && failed && failed->holds_gil)
            examine_gil_holder(&suspects, &report->native);
        if (!kind_has(report->kind_id, KIND_IS_HANG) && !kind_has(report->kind_id, KIND_IS_ORDINARY))
            examine_history(&suspects, report, plan);
    }
    struct blame blame = {0};
    bool is_unwitnessed = report->kind_id == KIND_GC_LIST_CORRUPT; // The interpreter only came upon it.
    bool is_python_code = is_python_hang(&suspects, outcome) ||
                          ((outcome->facts & FACT_HANDLER_ABORT) && !is_settled(&suspects));
    char *package = is_python_hang(&suspects, outcome) ? package_that_waits(report) : NULL;
    if (package)
        blame = (struct blame){package, OWNER_LIBRARY};
    else if (suspects.blamed && !is_unwitnessed && !is_python_code)
        blame =
            (struct blame){xstrdup(path_name(suspects.blamed)), owner_of(driver->channel, suspects.blamed)};
    else if (!is_unwitnessed && report->kind_id != KIND_BAD_ERROR_RETURN &&
             !kind_has(report->kind_id, KIND_IS_LEAK))
        blame = (struct blame){xstrdup(name_of_target(driver->target)), OWNER_TARGET};
    free(suspects.blamed);
    return blame;
}
