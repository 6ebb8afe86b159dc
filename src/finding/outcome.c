#include "finding/outcome.h"

#include "util/files.h"
#include "util/text.h"

#include <string.h>
#include <sys/wait.h>

enum {
    DEEP_RECURSION = 100,
    SIGNING_FRAMES = 2
}; // Inlined calls count in the first few frames of a signature.

bool kind_is_ordinary(const char *kind) {
    return text_equals(kind, "exception") || text_equals(kind, "exit");
}

bool kind_is_hang(const char *kind) {
    return text_equals(kind, "deadlock") || text_equals(kind, "livelock") || text_equals(kind, "timeout") ||
           text_starts_with(kind, "out-of-");
}

void outcome_free(struct outcome *outcome) {
    crash_report_free(&outcome->report);
    free(outcome->signature);
    *outcome = (struct outcome){0};
}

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

// In a hang, the thread that says most: one that keeps the GIL, or else one that is itself waited for.
static int weight_of(const struct channel *channel, const struct raw_stack *stack) {
    bool is_awaited = false;
    for (const struct raw_stack *other = channel->stacks; other < channel->stacks + stack_count(channel);
         other++)
        is_awaited |= other->role == STACK_THREAD && other != stack && other->holder == stack->thread &&
                      other->wait != WAIT_JOIN;
    bool waits_for_lock = stack->holder >= 0 && stack->holder != stack->thread && stack->wait != WAIT_JOIN;
    return 16 * stack->failed + 8 * stack->holds_gil + 4 * (is_awaited && waits_for_lock) +
           2 * waits_for_lock + (stack->thread && stack->wait != WAIT_JOIN);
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
                              text_equals(report->kind, "stack-overflow") ? SIZE_MAX : SIGNING_FRAMES,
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
    for (size_t i = 0; top && i < 10 && i < report->native.count; i++)
        is_python_wait |= is_python_lock(report->native.items[i].function);
    if (kind_is_hang(report->kind) && report->python.count &&
        (is_python_wait || !text_equals(report->kind, "deadlock")))
        return signature_of(report->kind, &report->python);
    if (text_equals(report->kind, "exception")) { // Two exceptions from one line are two failures.
        char *kind = text_format("%.*s", (int)strcspn(report->message, ":"), report->message),
             *signature = signature_of(kind, &report->python);
        free(kind);
        return signature;
    }
    return crash_report_signature(report);
}

// Among threads of equal weight the first signature in order wins, so the choice does not depend on their
// roles.
static void choose_thread(struct outcome *outcome, const struct channel *channel, struct symbols *symbols) {
    const struct raw_stack *best = NULL;
    char *best_signature = NULL;
    int heaviest = -1, tried = 0;
    for (const struct raw_stack *stack = channel->stacks; stack < channel->stacks + stack_count(channel);
         stack++)
        if (stack->role == STACK_THREAD && weight_of(channel, stack) > heaviest)
            heaviest = weight_of(channel, stack);
    for (int thread = 0; thread <= UINT16_MAX && thread <= (int)channel->result.thread_count && tried < 16;
         thread++) {
        const struct raw_stack *stack = channel_stack(channel, STACK_THREAD, thread);
        if (!stack || weight_of(channel, stack) != heaviest)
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

static void replace(char **text, char *with) {
    free(*text);
    *text = with;
}

// An abort says why in the run's output: CPython's fatal errors, assert(), glibc and the sanitizers all do.
static void read_output(struct crash_report *report, const char *output, struct symbols *symbols) {
    struct crash_reports found = {0};
    triage_text(output, strlen(output), &found);
    struct crash_report *chosen = NULL;
    VEC_EACH (each, &found)
        if (!kind_is_ordinary(each->kind) && (!chosen || !text_equals(each->format, "faulthandler")))
            chosen = each;
    bool is_sanitizer = chosen && text_ends_with(chosen->format, "Sanitizer");
    if (chosen && (is_sanitizer || text_equals(report->kind, "abort"))) {
        crash_report_name_kind(report, chosen->kind);
        replace(&report->message, xstrdup(chosen->message ? chosen->message : report->message));
        if (strstr(report->message, "already tracked")) // CPython makes this check itself.
            crash_report_name_kind(report, "gc-tracked-twice");
        // Addresses and process numbers tell the reader nothing.
        char *detail = is_sanitizer ? strstr(report->message, " on address 0x") : NULL;
        if (detail || (is_sanitizer && (detail = strstr(report->message, " (pid="))))
            *detail = '\0';
        struct stack *from[] = {&chosen->allocated, &chosen->freed, &chosen->other, &chosen->native};
        struct stack *to[] = {&report->allocated, &report->freed, &report->other, &report->native};
        for (size_t i = 0; is_sanitizer && i < COUNT_OF(from); i++) {
            symbols_complete(symbols, from[i]);
            *to[i] = *from[i];
            *from[i] = (struct stack){0};
        }
    } else if (text_equals(report->kind, "abort")) {
        const char *end = output + strlen(output), *start;
        while (end > output && end[-1] == '\n')
            end--;
        for (start = end; start > output && start[-1] != '\n' && end - start < 300;)
            start--;
        if (end > start)
            replace(&report->message, text_format("abort() after printing: %.*s", (int)(end - start), start));
    }
    crash_reports_free(&found);
}

static bool name_failure(struct crash_report *report, const struct driver *driver) {
    const struct result *result = &driver->channel->result;
    if (driver->ending == ENDED_BY_MEMORY) {
        crash_report_name_kind(report, "out-of-memory");
        report->message =
            text_format("the run used more than %ld MiB (--memory-limit)", driver->target->memory_limit);
    } else if (driver->ending == ENDED_BY_DISK) {
        crash_report_name_kind(report, "out-of-disk");
        report->message =
            text_format("the run took more than %ld MiB of disk (--disk-limit)", driver->target->disk_limit);
    } else if (driver->ending == ENDED_BY_TIMEOUT) {
        crash_report_name_kind(report, "timeout");
        report->message =
            text_format("the run did not end in %g s (--run-timeout)", driver->target->run_timeout);
    } else if (result->kind) {
        crash_report_name_kind(report, kind_name(result->kind));
        report->message = text_format("%.*s", (int)sizeof result->message, result->message);
    } else if (WIFSIGNALED(result->status)) {
        int number = WTERMSIG(result->status);
        crash_report_name_kind(report, number == SIGSEGV ? "segv" : number == SIGABRT ? "abort" : "exit");
        report->message = text_format("the process was killed by signal %d (%s)", number, strsignal(number));
    } else if (WEXITSTATUS(result->status)) {
        crash_report_name_kind(report, "exit");
        report->message = text_format("the process exited with status %d", WEXITSTATUS(result->status));
    }
    return report->kind;
}

// Python's own locks are semaphores, and any caller can take one twice. A mutex is the library's own affair.
static bool waits_for_native_lock(const struct channel *channel) {
    for (const struct raw_stack *stack = channel->stacks; stack < channel->stacks + stack_count(channel);
         stack++)
        if (stack->role == STACK_THREAD && stack->wait >= WAIT_MUTEX && stack->wait <= WAIT_ONCE)
            return true;
    return false;
}

static const char *excuse_arguments(const char *kind, const struct channel *channel, const char *output) {
    if (!(channel->result.excuses & EXCUSE_ARGUMENTS))
        return NULL;
    if (kind_is_hang(kind) && !(text_equals(kind, "deadlock") && waits_for_native_lock(channel)))
        return "waited, looped or allocated without end, as generated arguments may ask";
    if (text_equals(kind, "exit"))
        return "exited, as a generated call may ask";
    bool is_too_large = strstr(output, "std::bad_alloc") || strstr(output, "memory allocation of") ||
                        strcasestr(output, "out of memory") || strcasestr(output, "cannot allocate memory");
    return text_equals(kind, "abort") && is_too_large && !(channel->result.excuses & EXCUSE_OF(ALLOC))
               ? "aborted on a huge allocation that generated arguments asked for"
               : NULL;
}

static const char *excuse_before_stacks(const char *kind, const struct channel *channel, const char *output) {
    uint32_t excuses = channel->result.excuses & ~(uint32_t)EXCUSE_ARGUMENTS;
    const char *asked_for = excuse_arguments(kind, channel, output);
    if (asked_for)
        return asked_for;
    if (channel->request.mode == MODE_STRESS && (kind_is_ordinary(kind) || kind_is_hang(kind)))
        return "";
    bool is_lost = text_equals(kind, "bad-error-return") && (excuses & EXCUSE_LOST_EXCEPTION);
    if (is_lost || (kind_is_ordinary(kind) && excuses))
        return "raised an exception that an injected fault or an early timeout explains";
    uint32_t for_hang = EXCUSE_OF(ALLOC) | EXCUSE_OF(STACK) | EXCUSE_OF(FINALIZER) | EXCUSE_USED |
                        (text_equals(kind, "deadlock") ? 0 : EXCUSE_TIMEOUT);
    if (kind_is_hang(kind) && (excuses & for_hang))
        return "hung after an injected fault or an early timeout";
    bool is_deliberate = text_equals(kind, "abort") || text_equals(kind, "fatal-error");
    // An extension must turn bad_alloc into MemoryError. A program of its own may let it end the process.
    bool let_escape = channel->abilities.python && strstr(output, "terminate called");
    if ((excuses & EXCUSE_OF(ALLOC)) && is_deliberate && !let_escape &&
        (strcasestr(output, "memory") || strcasestr(output, "alloc") ||
         strncmp(channel->result.message, CHANNEL_TRAPPED_WITHOUT_MEMORY, sizeof channel->result.message) ==
             0))
        return "aborted on purpose for lack of memory";
    return NULL;
}

static const char *excuse_overflow(const struct crash_report *report, const struct result *result) {
    struct recursion recursion;
    if (!text_equals(report->kind, "stack-overflow") || !(result->excuses & EXCUSE_OF(STACK)))
        return NULL;
    if (report->depth < DEEP_RECURSION || !stack_find_recursion(&report->native, &recursion) ||
        recursion.length * recursion.repeats < report->native.count / 2)
        return "needed more than a small stack, without deep recursion";
    return result->bounded_recursion ? "overflowed a small stack in recursion that the interpreter limits"
                                     : NULL;
}

// A library that does not catch std::bad_alloc aborts at every one of its allocations, and that is one
// finding. Where no allocation was made to fail, the size was garbage, and the place matters.
static const char *module_that_did_not_catch(const struct crash_report *report, const struct result *result) {
    bool is_uncaught = text_equals(report->kind, "abort") && report->message &&
                       strstr(report->message, "bad_alloc'"); // With no memory left, the name stays mangled.
    return is_uncaught && (result->excuses & EXCUSE_OF(ALLOC)) && report->native.count
               ? report->native.items[stack_first_that_matters(&report->native)].module
               : NULL;
}

static char *sign(const struct crash_report *report, const struct channel *channel, struct symbols *symbols) {
    const char *module = module_that_did_not_catch(report, &channel->result);
    if (module) {
        char *name = module_short_name(module),
             *signature = text_format("abort in %s from an uncaught std::bad_alloc", name);
        free(name);
        return signature;
    }
    const struct raw_stack *raw = channel_stack(channel, STACK_CULPRIT, -1);
    if (!raw)
        return text_ends_with(report->kind, "-leak") ? xstrdup(report->kind) : signature_for(report);
    struct stack culprit = {0};
    symbols_resolve_stack(symbols, channel, raw, SIZE_MAX, &culprit);
    char *signature = signature_of(report->kind, &culprit);
    stack_free(&culprit);
    return signature;
}

void outcome_judge(struct outcome *outcome, const struct driver *driver, struct symbols *symbols) {
    const struct channel *channel = driver->channel;
    struct crash_report *report = &outcome->report;
    *outcome = (struct outcome){0};
    bool was_killed = driver->ending == ENDED_ITSELF && WIFSIGNALED(channel->result.status) &&
                      WTERMSIG(channel->result.status) == SIGKILL;
    if (driver->ending == ENDED_WITH_DRIVER || channel->abilities.problem[0] || was_killed) {
        outcome->verdict = VERDICT_LOST;
        return;
    }
    if (!name_failure(report, driver)) {
        outcome->verdict = channel->result.excuses & EXCUSE_USED ? VERDICT_EXCUSED : VERDICT_PASSED;
        outcome->note =
            outcome->verdict == VERDICT_EXCUSED ? excuse_before_stacks("exception", channel, "") : NULL;
        return;
    }
    char *output = driver_output(driver);
    read_output(report, output, symbols);
    if (text_equals(report->kind, "fatal-error") &&
        strstr(report->message, "stack overflow")) // 3.14 sees it coming.
        crash_report_name_kind(report, "stack-overflow");
    if (!(outcome->note = excuse_before_stacks(report->kind, channel, output))) {
        // A sanitizer's own stack starts at the access, and for a leak it is the only one.
        struct stack reported = report->native;
        report->native = (struct stack){0};
        choose_thread(outcome, channel, symbols);
        if (reported.count) {
            stack_free(&report->native);
            report->native = reported;
            outcome->is_reported = true;
        }
        outcome->note = excuse_overflow(report, &channel->result);
    }
    outcome->verdict = outcome->note ? VERDICT_EXCUSED : VERDICT_FAILED;
    outcome->signature = outcome->note ? NULL : sign(report, channel, symbols);
    free(output);
}
