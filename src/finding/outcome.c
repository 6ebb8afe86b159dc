#include "finding/outcome.h"

#include "finding/cause.h"
#include "finding/run_stacks.h"
#include "util/scan.h"
#include "util/text.h"

#include <string.h>
#include <sys/wait.h>

enum {
    LONGEST_LAST_WORDS = 300,
    FEWEST_REPEATED_LEAKS = 10, // --leaks makes many more calls than this
    HANDLER_DEPTH = 3, // A handler that aborts on purpose does so itself, or through a helper or two.
};

void outcome_free(struct outcome *outcome) {
    crash_report_free(&outcome->report);
    free(outcome->signature);
    free(outcome->statement);
    *outcome = (struct outcome){0};
}

static void replace(char **text, char *with) {
    free(*text);
    *text = with;
}

static long leaked_objects(const struct crash_report *report) {
    const char *count =
        report->kind_id == KIND_MEMORY_LEAK ? text_after(report->message, "byte(s) in ") : NULL;
    return count ? strtol(count, NULL, 10) : 0;
}

// The last, but of leaks the commonest. Where each call leaks, a block that was lost only once is not the
// one.
static struct crash_report *choose_report(const struct crash_reports *found, enum kind known) {
    struct crash_report *chosen = NULL;
    VEC_EACH (each, found) {
        long objects = leaked_objects(each);
        bool is_rare = objects && ((known == KIND_MEMORY_LEAK && objects < FEWEST_REPEATED_LEAKS) ||
                                   (chosen && objects < leaked_objects(chosen)));
        if (!is_rare && !kind_has(each->kind_id, KIND_IS_ORDINARY) &&
            (!chosen || !text_equals(each->format, "faulthandler")))
            chosen = each;
    }
    return chosen;
}

// An abort says why in the run's output: CPython's fatal errors, assert(), glibc and the sanitizers all do.
static void read_output(struct crash_report *report, const char *output, struct symbols *symbols) {
    struct crash_reports found = {0};
    triage_text(output, strlen(output), &found);
    struct crash_report *chosen = choose_report(&found, report->kind_id);
    bool is_sanitizer = chosen && text_ends_with(chosen->format, "Sanitizer");
    if (chosen && (is_sanitizer || report->kind_id == KIND_ABORT)) {
        crash_report_name_kind(report, chosen->kind);
        replace(&report->message, xstrdup(chosen->message ? chosen->message : report->message));
        if (strstr(report->message, "already tracked")) // CPython makes this check itself.
            crash_report_set_kind(report, KIND_GC_TRACKED_TWICE);
        if (report->kind_id == KIND_FATAL_ERROR && strstr(report->message, "stack overflow")) // from 3.14
            crash_report_set_kind(report, KIND_STACK_OVERFLOW);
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
    } else if (report->kind_id == KIND_ABORT) {
        const char *end = output + strlen(output), *start;
        while (end > output && end[-1] == '\n')
            end--;
        for (start = end; start > output && start[-1] != '\n' && end - start < LONGEST_LAST_WORDS;)
            start--;
        if (end > start)
            replace(&report->message, text_format("abort() after printing: %.*s", (int)(end - start), start));
    }
    crash_reports_free(&found);
}

static bool name_failure(struct crash_report *report, const struct driver *driver) {
    const struct result *result = &driver->channel->result;
    if (driver->ending == ENDED_BY_MEMORY) {
        crash_report_set_kind(report, KIND_OUT_OF_MEMORY);
        report->message =
            text_format("the run used more than %ld MiB (--memory-limit)", driver->target->memory_limit);
    } else if (driver->ending == ENDED_BY_DISK) {
        crash_report_set_kind(report, KIND_OUT_OF_DISK);
        report->message =
            text_format("the run took more than %ld MiB of disk (--disk-limit)", driver->target->disk_limit);
    } else if (driver->ending == ENDED_BY_TIMEOUT) {
        crash_report_set_kind(report, KIND_TIMEOUT);
        report->message =
            text_format("the run did not end in %g s (--run-timeout)", driver->target->run_timeout);
    } else if (result->kind) {
        char *own = text_format("%.*s", (int)sizeof result->own_kind, result->own_kind);
        crash_report_name_kind(report, result->kind == KIND_OTHER && *own ? own : kind_name(result->kind));
        free(own);
        report->message = text_format("%.*s", (int)sizeof result->message, result->message);
    } else if (WIFSIGNALED(result->status)) {
        int number = WTERMSIG(result->status);
        crash_report_set_kind(report, number == SIGSEGV   ? KIND_SEGV
                                      : number == SIGABRT ? KIND_ABORT
                                                          : KIND_EXIT);
        report->message = text_format("the process was killed by signal %d (%s)", number, strsignal(number));
    } else if (WEXITSTATUS(result->status) && WEXITSTATUS(result->status) != driver->target->usual.status) {
        crash_report_set_kind(report, KIND_EXIT);
        report->message = text_format("the process exited with status %d", WEXITSTATUS(result->status));
    }
    return report->kind_id != KIND_NONE;
}

static bool mentions_any(const char *text, const char *const *phrases, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (strcasestr(text, phrases[i]))
            return true;
    return false;
}

// Whole phrases only: "dealloc" or "memory corruption" in a message tells of a bug.
static bool says_out_of_memory(const struct crash_report *report, const char *output) {
    static const char *const no_memory[] = {
        "out of memory",     "out-of-memory",       "no memory",          "not enough memory",
        "memory exhausted",  "insufficient memory", "bad_alloc",          "memory allocation of",
        "allocation fail",   "allocation error",    "not allocate",       "can't allocate",
        "couldn't allocate", "unable to allocate",  "failed to allocate", "malloc fail",
        "calloc fail",       "realloc fail",        "malloc() fail",      CHANNEL_TRAPPED_WITHOUT_MEMORY};
    // CPython's fatal errors often name only the operation that ran out.
    static const char *const gave_up[] = {"MemoryError", "could not", "couldn't", "cannot",
                                          "can't",       "unable to", "failed to"};
    return mentions_any(report->message, no_memory, COUNT_OF(no_memory)) ||
           (report->kind_id == KIND_FATAL_ERROR ? mentions_any(report->message, gave_up, COUNT_OF(gave_up))
                                                : mentions_any(output, no_memory, COUNT_OF(no_memory)));
}

static unsigned facts_in_output(const struct crash_report *report, const struct channel *channel,
                                const char *output) {
    if (!kind_has(report->kind_id, KIND_IS_DELIBERATE))
        return 0;
    return (says_out_of_memory(report, output) ? FACT_SAYS_OUT_OF_MEMORY : 0) |
           (channel->abilities.python && strstr(output, "terminate called") ? FACT_ESCAPED_EXTENSION : 0);
}

// CPython's own aborts are fatal errors, so a plain one from the interpreter is os.abort().
static unsigned facts_of_abort(const struct stack *stack, const struct channel *channel) {
    size_t first = stack_first_that_matters(stack);
    const char *module = first ? stack->items[first].module : NULL;
    if (!module || !frame_raises(&stack->items[first - 1]))
        return 0;
    bool is_in_handler = channel->abilities.python && channel_is_cpython(channel, module);
    for (size_t i = first + 1; i < stack->count && i <= first + HANDLER_DEPTH; i++)
        is_in_handler |= frame_is_signal(&stack->items[i]);
    return FACT_OWN_ABORT | (is_in_handler ? FACT_HANDLER_ABORT : 0);
}

static bool is_teardown(const struct stack *stack) {
    struct recursion recursion;
    if (!stack_find_recursion(stack, &recursion))
        return false;
    // In a stripped library the cycle may have no names, and then what it calls there has to tell.
    const struct frame *cycle = &stack->items[recursion.start];
    bool has_names = false;
    for (size_t i = 0; i < recursion.length; i++)
        has_names |= cycle[i].function != NULL;
    for (const struct frame *frame = has_names ? cycle : stack->items; frame < cycle + recursion.length;
         frame++)
        if ((has_names || text_equals(frame->module, cycle->module)) &&
            lower_name_in(
                frame->function,
                "*dealloc* *::~* *drop_in_place* *destroy* *delete* *release* *unref* *decref* *free*"))
            return true;
    return false;
}

static unsigned facts_in_stacks(const struct crash_report *report, const struct channel *channel) {
    if (report->kind_id == KIND_EXCEPTION && text_starts_with(report->message, "AssertionError"))
        return FACT_ASSERTION_ERROR;
    if (report->kind_id == KIND_ABORT)
        return facts_of_abort(&report->native, channel);
    return report->kind_id == KIND_STACK_OVERFLOW && is_teardown(&report->native) ? FACT_TEARDOWN : 0;
}

static bool was_lost(const struct driver *driver) {
    int status = driver->channel->result.status;
    bool was_killed = driver->ending == ENDED_ITSELF && WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL;
    return driver->ending == ENDED_WITH_DRIVER || driver->channel->abilities.problem[0] || was_killed;
}

void outcome_judge(struct outcome *outcome, const struct driver *driver, struct symbols *symbols) {
    const struct channel *channel = driver->channel;
    struct crash_report *report = &outcome->report;
    uint32_t named = driver->target->named_levers;
    *outcome = (struct outcome){.verdict = was_lost(driver) ? VERDICT_LOST : VERDICT_PASSED};
    if (outcome->verdict == VERDICT_LOST)
        return;
    if (!name_failure(report, driver)) {
        struct run_facts run = run_facts_read(channel, KIND_EXCEPTION, NULL, named);
        outcome->rule = run.facts & FACT_EXCEPTION_PASSED ? judge(&run) : NULL;
        outcome->verdict = outcome->rule ? VERDICT_EXCUSED : VERDICT_PASSED;
        return;
    }
    char *output = driver_output(driver);
    read_output(report, output, symbols);
    struct run_facts run = run_facts_read(channel, report->kind_id, channel_failed_stack(channel), named);
    run.facts |= facts_in_output(report, channel, output);
    free(output);
    // Symbols are slow, and most excused runs need none.
    if (!judge(&run) || run.kind == KIND_STACK_OVERFLOW) {
        outcome_read_stacks(outcome, channel, symbols);
        run.facts |= facts_in_stacks(report, channel);
    }
    outcome->facts = run.facts;
    outcome->rule = judge(&run);
    outcome->verdict = outcome->rule ? VERDICT_EXCUSED : VERDICT_FAILED;
    outcome->signature = outcome->rule ? NULL : outcome_signature(outcome, channel, symbols);
    outcome->statement = outcome->signature ? cause_statement(driver, report) : NULL;
}

void outcome_sign(struct outcome *outcome, const struct channel *channel, struct symbols *symbols) {
    if (outcome->signature || !outcome->report.kind_id)
        return;
    if (!outcome->report.native.count)
        outcome_read_stacks(outcome, channel, symbols);
    outcome->signature = outcome_signature(outcome, channel, symbols);
}
