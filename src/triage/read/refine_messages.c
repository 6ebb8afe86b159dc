// The lines of debuggers, shells, Python and libc.
#include "triage/read/frames.h"
#include "triage/read/refine.h"
#include "util/scan.h"
#include "util/text.h"

#include <string.h>

bool marker_set_kind(struct marker *marker, enum kind kind) {
    marker->kind_id = kind;
    return true;
}

static const struct {
    enum kind kind;
    const char *name, *words;
    int number;
} signals[] = {
    {KIND_SEGV, "SIGSEGV", "Segmentation fault", 11},
    {KIND_ABORT, "SIGABRT", "Abort", 6},
    {KIND_BUS_ERROR, "SIGBUS", "Bus error", 7},
    {KIND_ILLEGAL_INSTRUCTION, "SIGILL", "Illegal instruction", 4},
    {KIND_ARITHMETIC_ERROR, "SIGFPE", "Floating point exception", 8},
    {KIND_ARITHMETIC_ERROR, "EXC_ARITHMETIC", "Floating-point exception", 8},
    {KIND_TRAP, "SIGTRAP", "Trace/breakpoint trap", 5},
    {KIND_SEGV, "EXC_BAD_ACCESS", "access violation", 11},
    {KIND_ILLEGAL_INSTRUCTION, "EXC_BAD_INSTRUCTION", "illegal instruction", 4},
    {KIND_STACK_OVERFLOW, "EXCEPTION_STACK_OVERFLOW", "stack overflow", 11},
};

bool refine_named_signal(const struct found *found, struct marker *marker) {
    const char *at = found->end + strspn(found->end, " :(");
    int number = 0;
    take_number(&at, &number);
    for (size_t i = 0; i < COUNT_OF(signals); i++)
        if (strstr(found->start, signals[i].name) || strstr(found->start, signals[i].words))
            return marker_set_kind(marker, signals[i].kind);
    for (size_t i = 0; i < COUNT_OF(signals); i++)
        if (number == signals[i].number)
            return marker_set_kind(marker, signals[i].kind);
    return false;
}

static int thread_number(const char *line) {
    const char *at = strcasestr(line, "thread ");
    int number = -1;
    if (at) {
        at += strlen("thread ");
        (void)(take_text(&at, "#") || take_text(&at, "is "));
        take_number(&at, &number);
    }
    return number;
}

bool refine_debugger_stop(const struct found *found, struct marker *marker) {
    marker->thread = thread_number(found->line);
    marker->message = found->line;
    // Someone who interrupts a program to look at its stacks is looking at a hang.
    return strstr(found->end, "SIGINT") ? marker_set_kind(marker, KIND_TIMEOUT)
                                        : refine_named_signal(found, marker);
}

bool refine_lldb_thread(const struct found *found, struct marker *marker) {
    if (!is_digit(*found->end) || !(name_in(found->line, "thread* *reason*") || found->line[0] == '*'))
        return false;
    const char *reason = strstr(found->end, "stop reason");
    if (reason && found->line[0] == '*' &&
        refine_named_signal(&(struct found){found->line, reason, reason}, marker)) {
        marker->type = MARK_SIGNAL;
        marker->message = reason;
    }
    marker->thread = thread_number(found->line);
    return true;
}

bool refine_numbered_thread(const struct found *found, struct marker *marker) {
    const char *at = found->end;
    if (!take_number(&at, &marker->thread))
        return false;
    if (text_starts_with(at, " Crashed"))
        marker->type = MARK_FAILING_THREAD;
    return name_in(skip_spaces(at), "(Thread* (LWP* (process* :* Crashed* )* (*)]");
}

// A shell's notice stands alone on its line, or follows the process's number.
bool refine_shell_notice(const struct found *found, struct marker *marker) {
    const char *before = found->start, *after = skip_spaces(found->end);
    while (before > found->line && before[-1] == ' ')
        before--;
    bool alone = before == found->line && (!*after || *after == ':' || *after == '(');
    bool after_pid =
        before - found->line >= 3 && is_digit(before[-1]) && is_digit(before[-2]) && is_digit(before[-3]);
    return (alone || after_pid || text_starts_with(after, "(core dumped)")) &&
           refine_named_signal(found, marker);
}

bool refine_python_fatal_error(const struct found *found, struct marker *marker) {
    const char *text = skip_spaces(found->end), *colon = skip_word(text);
    for (size_t i = 0; i < COUNT_OF(signals); i++) {
        if (text_starts_with(text, signals[i].words)) {
            marker->type = MARK_SIGNAL;
            marker->format = "faulthandler";
            return marker_set_kind(marker, signals[i].kind);
        }
    }
    if (colon > text && *colon == ':' && !text_starts_with(text, "_PyObject_AssertFailed"))
        frame_set_function(&marker->origin, text, colon);
    return true;
}

// "[PROGRAM: ]FILE:LINE: FUNCTION: Assertion ...". CPython's object assertions quote with " or not at all.
bool refine_assertion(const struct found *found, struct marker *marker) {
    const char *colon = found->line, *function = NULL;
    for (int line; !function && (colon = strchr(colon, ':')) && colon < found->start; colon += !function) {
        const char *at = colon + 1;
        if (take_number(&at, &line) && take_text(&at, ":") && at <= found->start + 1)
            function = at;
    }
    if (!function || !strstr(found->end, "fail"))
        return false;
    const char *file = colon;
    while (file > found->line && file[-1] != ' ')
        file--;
    marker->message = file;
    if (*found->end == '"' || text_starts_with(found->end, "failed")) {
        marker_set_kind(marker, KIND_FATAL_ERROR);
        marker->format = "Python fatal error";
    }
    frame_set_source(&marker->origin, file, function - 1);
    frame_set_function(&marker->origin, function, found->start);
    if (name_in(marker->origin.function, "sysmalloc _int_malloc _int_free"))
        marker_set_kind(marker, KIND_HEAP_CORRUPTION);
    return true;
}

// "Assertion failed: (x), function f, file f.c, line 3." on BSD and macOS; "... x (f.c: f: 3)" with musl.
bool refine_other_assertion(const struct found *found, struct marker *marker) {
    const char *function = text_after(found->end, ", function "), *open = strrchr(found->end, '(');
    if (!function && open && (function = text_after(open, ": ")) && !strstr(function, ": "))
        function = NULL;
    if (function)
        frame_set_function(&marker->origin, function, function + strcspn(function, ",:"));
    return function || strstr(found->end, ", line ");
}

bool refine_glibc_message(const struct found *found, struct marker *marker) {
    const char *function = found->start;
    while (function > found->line && is_word(function[-1]))
        function--;
    char *name = text_between(function, found->start);
    bool known =
        name_in(name, "free malloc realloc calloc munmap_chunk mremap_chunk malloc_consolidate int_mallinfo "
                      "tcache_thread_shutdown _int_free");
    free(name);
    const char *text = skip_spaces(found->end);
    if (!known || !name_in(text, "invalid* double* corrupt* unaligned* unsorted* memory* smallbin* largebin* "
                                 "mismatching* too*"))
        return false;
    marker->message = function;
    if (text_starts_with(text, "double free"))
        marker_set_kind(marker, KIND_DOUBLE_FREE);
    else if (text_starts_with(text, "invalid pointer"))
        marker_set_kind(marker, KIND_INVALID_FREE);
    return true;
}

bool refine_python_thread(const struct found *found, struct marker *marker) {
    if (!strstr(found->line, "Thread 0x"))
        marker->type = MARK_PYTHON_CURRENT;
    return true;
}

bool refine_system_error(const struct found *found, struct marker *marker) {
    (void)marker;
    return name_in(found->end, "*returned* *error*") &&
           (strstr(found->end, "without setting") || strstr(found->end, "without exception set") ||
            strstr(found->end, "a result with an"));
}

bool refine_clock_time(const struct found *found, struct marker *marker) {
    (void)marker;
    return is_digit(*found->end) && strstr(found->end, ")!");
}
