#include "finding/run_stacks.h"

#include "model/stack_weight.h"
#include "util/text.h"

#include <string.h>

enum {
    FRAMES_WITH_LINES = 2, // DWARF is slow, and a signature needs the inlined calls of only its first frames.
    LOCK_CALL_DEPTH = 10,  // A Python lock's own function is this near the top of a waiting thread's stack.
    THREADS_COMPARED = 16, // More threads of one weight than this are all but sure to repeat a stack.
};

static uint32_t stack_count(const struct channel *channel) {
    return channel->result.stack_count < MAX_STACKS ? channel->result.stack_count : MAX_STACKS;
}

const struct raw_stack *channel_stack(const struct channel *channel, enum stack_role role, int which) {
    for (const struct raw_stack *stack = channel->stacks; stack < channel->stacks + stack_count(channel);
         stack++)
        if (stack->role == role &&
            (which < 0 || which == (role == STACK_CHOICE ? stack->index : stack->thread)))
            return stack;
    return NULL;
}

const struct raw_stack *channel_failed_stack(const struct channel *channel) {
    for (uint32_t i = 0; i < stack_count(channel); i++)
        if (channel->stacks[i].role == STACK_THREAD && channel->stacks[i].failed)
            return &channel->stacks[i];
    return NULL;
}

bool channel_is_cpython(const struct channel *channel, const char *path) {
    for (uint32_t i = 0; i < channel->result.module_count && i < MAX_MODULES; i++)
        if (channel->modules[i].id == channel->abilities.interpreter_module &&
            strncmp(channel->modules[i].path, path, sizeof channel->modules[i].path) == 0)
            return true;
    return strstr(path, "/lib-dynload/");
}

static void read_stacks(struct crash_report *report, const struct channel *channel,
                        const struct raw_stack *raw, struct symbols *symbols) {
    const struct raw_stack *traceback = channel_stack(channel, STACK_TRACEBACK, -1),
                           *allocated = channel_stack(channel, STACK_ALLOCATED, -1);
    stack_free(&report->native);
    stack_free(&report->python);
    stack_from_python(traceback ? traceback : raw, &report->python);
    if (!traceback)
        symbols_resolve_stack(symbols, channel, raw,
                              report->kind_id == KIND_STACK_OVERFLOW ? SIZE_MAX : FRAMES_WITH_LINES,
                              &report->native);
    else if (allocated)
        symbols_resolve_stack(symbols, channel, allocated, SIZE_MAX, &report->allocated);
    report->depth = raw->depth;
}

static bool is_python_lock(const char *function) {
    static const char *const prefixes[] = {
        "lock_PyThread_acquire_lock", "rlock_acquire", "_thread_", "ThreadHandle_join",
        "PyThreadHandleObject_join",  "_queue_"};
    for (size_t i = 0; i < COUNT_OF(prefixes); i++)
        if (text_starts_with(function, prefixes[i]))
            return true;
    return false;
}

// A thread that waits on a Python lock is in the same C code whatever the lock, so Python says more.
static char *signature_for(const struct crash_report *report) {
    const struct frame *top =
        report->native.count ? &report->native.items[stack_first_that_matters(&report->native)] : NULL;
    bool is_python_wait = false;
    for (size_t i = 0; top && i < LOCK_CALL_DEPTH && i < report->native.count; i++)
        is_python_wait |= is_python_lock(report->native.items[i].function);
    if (kind_has(report->kind_id, KIND_IS_HANG) && report->python.count &&
        (is_python_wait || report->kind_id != KIND_DEADLOCK))
        return signature_of(report->kind, &report->python);
    if (report->kind_id == KIND_EXCEPTION) { // Two exceptions from one line are two failures.
        char *kind = text_format("%.*s", (int)strcspn(report->message, ":"), report->message),
             *signature = signature_of(kind, &report->python);
        free(kind);
        return signature;
    }
    return crash_report_signature(report);
}

// Among threads of equal weight the first signature in alphabetical order wins. A deadlock then has one
// signature, whichever thread took which lock.
static void choose_thread(struct outcome *outcome, const struct channel *channel, struct symbols *symbols) {
    const struct raw_stack *best = NULL;
    char *best_signature = NULL;
    int heaviest = -1, tried = 0;
    for (const struct raw_stack *stack = channel->stacks; stack < channel->stacks + stack_count(channel);
         stack++)
        if (stack->role == STACK_THREAD && stack_weight(channel, stack) > heaviest)
            heaviest = stack_weight(channel, stack);
    for (int thread = 0;
         thread <= UINT16_MAX && thread <= (int)channel->result.thread_count && tried < THREADS_COMPARED;
         thread++) {
        const struct raw_stack *stack = channel_stack(channel, STACK_THREAD, thread);
        if (!stack || stack_weight(channel, stack) != heaviest)
            continue;
        tried++;
        read_stacks(&outcome->report, channel, stack, symbols);
        char *signature = signature_for(&outcome->report);
        if (!best || strcmp(signature, best_signature) < 0) {
            free(best_signature);
            best_signature = xstrdup(signature);
            best = stack;
        }
        free(signature);
    }
    free(best_signature);
    if (best)
        read_stacks(&outcome->report, channel, best, symbols);
    outcome->thread = best ? best->thread : 0;
}

void outcome_read_stacks(struct outcome *outcome, const struct channel *channel, struct symbols *symbols) {
    // A sanitizer's own stack starts at the access, and for a leak it is the only one.
    struct stack reported = outcome->report.native;
    outcome->report.native = (struct stack){0};
    choose_thread(outcome, channel, symbols);
    if (reported.count) {
        stack_free(&outcome->report.native);
        outcome->report.native = reported;
        outcome->is_reported = true;
    }
}

bool is_uncaught_bad_alloc(enum kind kind, const char *message) {
    return kind == KIND_ABORT && message &&
           strstr(message, "bad_alloc'"); // With no memory left, the name stays mangled.
}

// A library that does not catch std::bad_alloc aborts at every one of its allocations, and that is one
// finding. Where no allocation was made to fail, the size was garbage, and it matters where it came from.
static const char *module_that_did_not_catch(const struct crash_report *report, const struct result *result) {
    return is_uncaught_bad_alloc(report->kind_id, report->message) && (result->excuses & EXCUSE_OF(ALLOC)) &&
                   report->native.count
               ? report->native.items[stack_first_that_matters(&report->native)].module
               : NULL;
}

char *outcome_signature(const struct outcome *outcome, const struct channel *channel,
                        struct symbols *symbols) {
    const struct crash_report *report = &outcome->report;
    const char *module = module_that_did_not_catch(report, &channel->result);
    if (module) {
        char *name = module_short_name(module),
             *signature = text_format("abort in %s from an uncaught std::bad_alloc", name);
        free(name);
        return signature;
    }
    const struct raw_stack *raw = channel_stack(channel, STACK_CULPRIT, -1);
    if (!raw)
        return kind_has(report->kind_id, KIND_IS_LEAK) ? xstrdup(report->kind) : signature_for(report);
    struct stack culprit = {0};
    symbols_resolve_stack(symbols, channel, raw, SIZE_MAX, &culprit);
    char *signature = signature_of(report->kind, &culprit);
    stack_free(&culprit);
    return signature;
}
