#include "finding/blame.h"

#include "util/files.h"
#include "util/text.h"

#include <string.h>

struct inquiry {
    const struct channel *channel;
    struct symbols *symbols;
    char *blamed; // the path of a binary, or NULL
};

static bool is_cpython(const struct channel *channel, const char *path) {
    for (uint32_t i = 0; i < channel->result.module_count && i < MAX_MODULES; i++)
        if (channel->modules[i].id == channel->abilities.interpreter_module &&
            strncmp(channel->modules[i].path, path, sizeof channel->modules[i].path) == 0)
            return true;
    return strstr(path, "/lib-dynload/");
}

static bool is_settled(const struct inquiry *inquiry) {
    return inquiry->blamed && !is_cpython(inquiry->channel, inquiry->blamed);
}

// A crash inside CPython belongs to the extension that called it, unless Python code ran in between.
static void examine_frames(struct inquiry *inquiry, const struct stack *stack, size_t start, size_t length) {
    bool has_frame = false;
    for (size_t i = start; i < stack->count && i - start < length && !is_settled(inquiry); i++) {
        const struct frame *frame = &stack->items[i];
        if (frame->signal || (has_frame && frame_runs_python(frame)))
            break;
        if (!frame->module || !frame_matters(frame))
            continue;
        has_frame = true;
        if (!inquiry->blamed || !is_cpython(inquiry->channel, frame->module)) {
            free(inquiry->blamed);
            inquiry->blamed = xstrdup(frame->module);
        }
    }
}

static void examine(struct inquiry *inquiry, const struct stack *stack) {
    examine_frames(inquiry, stack, stack_first_that_matters(stack), stack->count);
}

static void examine_raw(struct inquiry *inquiry, const struct raw_stack *raw) {
    struct stack stack = {0};
    if (raw && !is_settled(inquiry))
        symbols_resolve_stack(inquiry->symbols, inquiry->channel, raw, SIZE_MAX, &stack);
    examine(inquiry, &stack);
    stack_free(&stack);
}

// CPython often trips over what an extension did earlier: a block that it freed, or an error that it let
// pass.
static void examine_history(struct inquiry *inquiry, const struct crash_report *report,
                            const struct plan *plan) {
    const struct channel *channel = inquiry->channel;
    examine(inquiry, &report->other);
    examine(inquiry, &report->freed);
    examine_raw(inquiry, channel_stack(channel, STACK_FREED, -1));
    examine(inquiry, &report->allocated);
    examine_raw(inquiry, channel_stack(channel, STACK_ALLOCATED, -1));
    for (uint32_t i = 0; i < channel->result.applied_count && i < MAX_CHOICES; i++) {
        size_t index = channel->applied[i].index;
        const struct choice *choice = index < plan->choices.count ? &plan->choices.items[index] : NULL;
        // After a lasting failure, the allocation that mattered may be any later one.
        bool is_one_failure = choice && choice->kind == CHOICE_ALLOC && !(choice->value & 1);
        // A thread that was stopped at an instruction was in the middle of the race.
        if (is_one_failure || (choice && choice->kind == CHOICE_PAUSE && choice->pc.module &&
                               choice->pc.module != channel->abilities.interpreter_module))
            examine_raw(inquiry, channel_stack(channel, STACK_CHOICE, (int)i));
    }
}

// The innermost frame outside CPython, if it has called into CPython.
static const struct frame *caller_of_cpython(const struct channel *channel, const struct stack *stack) {
    size_t first = stack_first_that_matters(stack);
    for (size_t i = first; i < stack->count; i++)
        if (stack->items[i].module && frame_matters(&stack->items[i]) &&
            !is_cpython(channel, stack->items[i].module))
            return i > first ? &stack->items[i] : NULL;
    return NULL;
}

// If an allocation fails and the crash follows within one call to CPython, the caller never got to check.
static bool crashed_in_failing_call(const struct inquiry *inquiry, const struct stack *failed,
                                    const struct plan *plan) {
    const struct channel *channel = inquiry->channel;
    const struct frame *caller = caller_of_cpython(channel, failed);
    size_t index = channel->applied[0].index;
    const struct raw_stack *raw = channel_stack(channel, STACK_CHOICE, 0);
    if (!caller || !raw || index >= plan->choices.count || plan->choices.items[index].kind != CHOICE_ALLOC)
        return false;
    struct stack starved = {0};
    symbols_resolve_stack(inquiry->symbols, channel, raw, SIZE_MAX, &starved);
    const struct frame *earlier = caller_of_cpython(channel, &starved);
    bool is_same =
        earlier && earlier->offset == caller->offset && text_equals(earlier->module, caller->module);
    stack_free(&starved);
    return is_same;
}

// The hang is named by its Python frames, so the interpreter only carries it.
static bool is_python_hang(const struct inquiry *inquiry, const struct outcome *outcome) {
    const struct crash_report *report = &outcome->report;
    if (!kind_is_hang(report->kind) || !report->python.count || !report->native.count || is_settled(inquiry))
        return false;
    const char *top = report->native.items[stack_first_that_matters(&report->native)].function;
    return !top || !strstr(outcome->signature, top);
}

static const char *owner_of(const struct channel *channel, const char *path) {
    bool is_installed = strstr(path, "-packages/") || strstr(path, "/lib/lib") ||
                        text_starts_with(path, "/usr/") || text_starts_with(path, "/lib");
    return is_cpython(channel, path) ? "cpython" : is_installed ? "library" : "target";
}

json_t *blame_json(const struct driver *driver, const struct plan *plan, const struct outcome *outcome,
                   struct symbols *symbols) {
    const struct crash_report *report = &outcome->report;
    struct inquiry inquiry = {driver->channel, symbols, NULL};
    struct recursion recursion;
    examine_raw(&inquiry, channel_stack(driver->channel, STACK_CULPRIT, -1));
    if (text_equals(report->kind, "stack-overflow") && stack_find_recursion(&report->native, &recursion)) {
        examine_frames(&inquiry, &report->native, recursion.start, recursion.length);
    } else if (!inquiry.blamed && crashed_in_failing_call(&inquiry, &report->native, plan)) {
        examine_frames(&inquiry, &report->native, stack_first_that_matters(&report->native), 1);
    } else if (!inquiry.blamed) {
        examine(&inquiry, &report->native);
        if (!kind_is_hang(report->kind) && !kind_is_ordinary(report->kind))
            examine_history(&inquiry, report, plan);
    }
    json_t *blame = json_null();
    // The interpreter only came upon it.
    bool is_unwitnessed = text_equals(report->kind, "gc-list-corrupt");
    if (inquiry.blamed && !is_unwitnessed && !is_python_hang(&inquiry, outcome))
        blame = json_pack("{so ss}", "module", json_text(path_name(inquiry.blamed)), "owner",
                          owner_of(driver->channel, inquiry.blamed));
    else if (!is_unwitnessed && !text_equals(report->kind, "bad-error-return") &&
             !text_ends_with(report->kind, "-leak"))
        blame = json_pack("{so ss}", "module", json_text(path_name(driver->target->path)), "owner", "target");
    free(inquiry.blamed);
    return blame;
}
