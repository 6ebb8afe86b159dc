#include "triage/read/markers.h"

#include "triage/read/frames.h"
#include "triage/read/sieve.h"
#include "triage/scan.h"
#include "util/text.h"

#include <stdio.h>
#include <string.h>

struct found {
    const char *line, *start, *end; // the row's text is from start to end
};

struct row {
    const char *text; // anywhere in the line; after a ^, only at its start
    enum marker_type type;
    const char *kind, *format;
    // Checks the rest of the line, and fills in what it says. It sets `origin` only when it returns true.
    bool (*refine)(const struct found *found, struct marker *marker);
};

static bool set_kind(struct marker *marker, const char *kind) {
    snprintf(marker->kind, sizeof marker->kind, "%s", kind);
    return true;
}

static const struct {
    const char *kind, *name, *words;
    int number;
} signals[] = {
    {"segv", "SIGSEGV", "Segmentation fault", 11},
    {"abort", "SIGABRT", "Abort", 6},
    {"bus-error", "SIGBUS", "Bus error", 7},
    {"illegal-instruction", "SIGILL", "Illegal instruction", 4},
    {"arithmetic-error", "SIGFPE", "Floating point exception", 8},
    {"arithmetic-error", "EXC_ARITHMETIC", "Floating-point exception", 8},
    {"trap", "SIGTRAP", "Trace/breakpoint trap", 5},
    {"segv", "EXC_BAD_ACCESS", "access violation", 11},
    {"illegal-instruction", "EXC_BAD_INSTRUCTION", "illegal instruction", 4},
    {"stack-overflow", "EXCEPTION_STACK_OVERFLOW", "stack overflow", 11},
};

static bool named_signal(const struct found *found, struct marker *marker) {
    const char *at = found->end + strspn(found->end, " :(");
    int number = 0;
    take_number(&at, &number);
    for (size_t i = 0; i < COUNT_OF(signals); i++)
        if (strstr(found->start, signals[i].name) || strstr(found->start, signals[i].words))
            return set_kind(marker, signals[i].kind);
    for (size_t i = 0; i < COUNT_OF(signals); i++)
        if (number == signals[i].number)
            return set_kind(marker, signals[i].kind);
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

static bool debugger_stop(const struct found *found, struct marker *marker) {
    marker->thread = thread_number(found->line);
    marker->message = found->line;
    // Someone who interrupts a program to look at its stacks is looking at a hang.
    return strstr(found->end, "SIGINT") ? set_kind(marker, "timeout") : named_signal(found, marker);
}

static bool lldb_thread(const struct found *found, struct marker *marker) {
    if (!is_digit(*found->end) || !(name_in(found->line, "thread* *reason*") || found->line[0] == '*'))
        return false;
    const char *reason = strstr(found->end, "stop reason");
    if (reason && named_signal(&(struct found){found->line, reason, reason}, marker)) {
        marker->type = MARK_SIGNAL;
        marker->message = reason;
    }
    marker->thread = thread_number(found->line);
    return true;
}

static bool numbered_thread(const struct found *found, struct marker *marker) {
    const char *at = found->end;
    if (!take_number(&at, &marker->thread))
        return false;
    if (text_starts_with(at, " Crashed"))
        marker->type = MARK_FAILING_THREAD;
    return name_in(skip_spaces(at), "(Thread* (LWP* (process* :* Crashed* )* (*)]");
}

// A shell's notice stands alone on its line, or follows the process's number.
static bool shell_notice(const struct found *found, struct marker *marker) {
    const char *before = found->start, *after = skip_spaces(found->end);
    while (before > found->line && before[-1] == ' ')
        before--;
    bool alone = before == found->line && (!*after || *after == ':' || *after == '(');
    bool after_pid =
        before - found->line >= 3 && is_digit(before[-1]) && is_digit(before[-2]) && is_digit(before[-3]);
    return (alone || after_pid || text_starts_with(after, "(core dumped)")) && named_signal(found, marker);
}

static bool python_fatal_error(const struct found *found, struct marker *marker) {
    const char *text = skip_spaces(found->end), *colon = skip_word(text);
    for (size_t i = 0; i < COUNT_OF(signals); i++) {
        if (text_starts_with(text, signals[i].words)) {
            marker->type = MARK_SIGNAL;
            marker->format = "faulthandler";
            return set_kind(marker, signals[i].kind);
        }
    }
    if (colon > text && *colon == ':' && !text_starts_with(text, "_PyObject_AssertFailed"))
        frame_set_function(&marker->origin, text, colon);
    return true;
}

// "[PROGRAM: ]FILE:LINE: FUNCTION: Assertion ...". CPython's object assertions quote with " or not at all.
static bool assertion(const struct found *found, struct marker *marker) {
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
        set_kind(marker, "fatal-error");
        marker->format = "Python fatal error";
    }
    frame_set_source(&marker->origin, file, function - 1);
    frame_set_function(&marker->origin, function, found->start);
    if (name_in(marker->origin.function, "sysmalloc _int_malloc _int_free"))
        set_kind(marker, "heap-corruption");
    return true;
}

// "Assertion failed: (x), function f, file f.c, line 3." on BSD and macOS; "... x (f.c: f: 3)" with musl.
static bool other_assertion(const struct found *found, struct marker *marker) {
    const char *function = text_after(found->end, ", function "), *open = strrchr(found->end, '(');
    if (!function && open && (function = text_after(open, ": ")) && !strstr(function, ": "))
        function = NULL;
    if (function)
        frame_set_function(&marker->origin, function, function + strcspn(function, ",:"));
    return function || strstr(found->end, ", line ");
}

static bool glibc_message(const struct found *found, struct marker *marker) {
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
        set_kind(marker, "double-free");
    else if (text_starts_with(text, "invalid pointer"))
        set_kind(marker, "invalid-free");
    return true;
}

static bool sanitizer_kind(const char *text, struct marker *marker) {
    static const struct {
        const char *text, *kind;
    } names[] = {{"SEGV", "segv"},
                 {"BUS", "bus-error"},
                 {"FPE", "arithmetic-error"},
                 {"ILL", "illegal-instruction"},
                 {"ABRT", "abort"},
                 {"TRAP", "trap"},
                 {"attempting double-free", "double-free"},
                 {"attempting free", "invalid-free"},
                 {"attempting to call", "invalid-free"},
                 {"bad-free", "invalid-free"},
                 {"data race", "data-race"},
                 {"lock-order-inversion", "deadlock"},
                 {"signal-unsafe call", "signal-unsafe-call"},
                 {"detected memory leaks", "memory-leak"},
                 {"requested allocation size", "allocation-size-too-big"},
                 {"allocator is out of memory", "out-of-memory"},
                 {"out of memory", "out-of-memory"},
                 {"thread leak", "thread-leak"},
                 {"unlock of an unlocked", "mutex-misuse"},
                 {"destroy of a locked", "mutex-misuse"},
                 {"double lock", "mutex-misuse"},
                 {"use of an invalid mutex", "mutex-misuse"},
                 {"signal handler spoils errno", "signal-spoils-errno"}};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (text_starts_with(text, names[i].text))
            return set_kind(marker, names[i].kind);
    size_t length = strspn(text, "abcdefghijklmnopqrstuvwxyz-");
    snprintf(marker->kind, sizeof marker->kind, "%.*s", (int)length, text);
    // Jostle's own blocks may name any kind. Elsewhere one word is the start of a sentence.
    return length && (strchr(marker->kind, '-') || text_equals(marker->format, "JostleSanitizer"));
}

static bool sanitizer(const struct found *found, struct marker *marker) {
    static const char *const tools[] = {
        "AddressSanitizer",           "ThreadSanitizer", "LeakSanitizer", "MemorySanitizer",
        "UndefinedBehaviorSanitizer", "JostleSanitizer"};
    const char *name = found->start, *text = skip_spaces(found->end);
    while (name > found->line && is_word(name[-1]))
        name--;
    for (size_t i = 0; i < COUNT_OF(tools); i++)
        if (text_starts_with(name, tools[i]))
            marker->format = tools[i];
    marker->message = name;
    marker->one_stack = true;
    bool summary = memmem(found->line, (size_t)(name - found->line), "SUMMARY:", 8);
    if (!marker->format)
        return false;
    if (!sanitizer_kind(text, marker)) {
        *marker->kind = '\0';
        marker->type = summary ? MARK_SUMMARY : MARK_NOISE;
    } else if (summary) {
        marker->type = MARK_SUMMARY;
        const char *function = text_after(text, " in ");
        if (function)
            frame_set_function(&marker->origin, function, function + strlen(function));
    } else if (name_in(marker->kind, "abort illegal-instruction trap")) {
        marker->type = MARK_SIGNAL; // so that it does not displace the message that came before it
    }
    return true;
}

// "FILE:LINE:COLUMN: runtime error: ..."
static bool runtime_error(const struct found *found, struct marker *marker) {
    const char *file = found->start;
    while (file > found->line && file[-1] != ' ')
        file--;
    if (file == found->start || !(is_digit(found->start[-1]) || strchr(">)", found->start[-1])))
        return false;
    frame_set_source(&marker->origin, file, found->start);
    marker->message = file;
    return marker->one_stack = true;
}

static bool one_stack(const struct found *found, struct marker *marker) {
    if (text_starts_with(found->start, " are definitely"))
        marker->message = found->line;
    return marker->one_stack = true;
}

static bool valgrind_signal(const struct found *found, struct marker *marker) {
    return one_stack(found, marker) && named_signal(found, marker);
}

// Valgrind tells what an invalid access was only when it describes the address.
static bool valgrind_block(const struct found *found, struct marker *marker) {
    bool inside = strstr(found->line, " inside a"), freed = strstr(found->end, "free'd");
    marker->type = freed ? MARK_FREED : MARK_ALLOCATED;
    return set_kind(marker, !inside ? "heap-buffer-overflow" : freed ? "heap-use-after-free" : "");
}

static bool python_thread(const struct found *found, struct marker *marker) {
    if (!strstr(found->line, "Thread 0x"))
        marker->type = MARK_PYTHON_CURRENT;
    return true;
}

static bool system_error(const struct found *found, struct marker *marker) {
    (void)marker;
    return name_in(found->end, "*returned* *error*") &&
           (strstr(found->end, "without setting") || strstr(found->end, "without exception set") ||
            strstr(found->end, "a result with an"));
}

static bool clock_time(const struct found *found, struct marker *marker) {
    (void)marker;
    return is_digit(*found->end) && strstr(found->end, ")!");
}

// The first row that fits wins.
static const struct row rows[] = {
    {"Sanitizer:", MARK_VERDICT, NULL, NULL, sanitizer},
    {": runtime error: ", MARK_VERDICT, "undefined-behavior", "UndefinedBehaviorSanitizer", runtime_error},
    {"Direct leak of ", MARK_VERDICT, "memory-leak", "LeakSanitizer", one_stack},
    {"Indirect leak of ", MARK_UNWANTED, NULL, NULL, NULL},
    {"freed by thread", MARK_FREED, NULL, NULL, NULL},
    {"allocated by thread", MARK_ALLOCATED, NULL, NULL, NULL},
    {"Location is heap block", MARK_ALLOCATED, NULL, NULL, NULL},
    {"Previous write of", MARK_OTHER_ACCESS, NULL, NULL, NULL},
    {"Previous read of", MARK_OTHER_ACCESS, NULL, NULL, NULL},
    {"Previous atomic ", MARK_OTHER_ACCESS, NULL, NULL, NULL},
    {"^Thread T", MARK_UNWANTED, NULL, NULL, NULL},

    {"Invalid read of size", MARK_VERDICT, "segv", "Valgrind", one_stack},
    {"Invalid write of size", MARK_VERDICT, "segv", "Valgrind", one_stack},
    {"Jump to the invalid address", MARK_VERDICT, "segv", "Valgrind", one_stack},
    {"Invalid free()", MARK_VERDICT, "invalid-free", "Valgrind", one_stack},
    {"Mismatched free()", MARK_VERDICT, "alloc-dealloc-mismatch", "Valgrind", one_stack},
    {"Conditional jump or move depends", MARK_VERDICT, "use-of-uninitialized-value", "Valgrind", one_stack},
    {"Use of uninitialised value", MARK_VERDICT, "use-of-uninitialized-value", "Valgrind", one_stack},
    {"Syscall param ", MARK_VERDICT, "use-of-uninitialized-value", "Valgrind", one_stack},
    {"Source and destination overlap", MARK_VERDICT, "memcpy-param-overlap", "Valgrind", one_stack},
    {"Possible data race during", MARK_VERDICT, "data-race", "Valgrind", one_stack},
    {"Stack overflow in thread", MARK_VERDICT, "stack-overflow", "Valgrind", one_stack},
    {" are definitely lost in", MARK_VERDICT, "memory-leak", "Valgrind", one_stack},
    {"with default action of signal", MARK_SIGNAL, NULL, "Valgrind", valgrind_signal},
    {" block of size ", MARK_FREED, NULL, NULL, valgrind_block},
    {"Block was alloc'd at", MARK_ALLOCATED, NULL, NULL, NULL},
    {"This conflicts with a previous", MARK_OTHER_ACCESS, NULL, NULL, NULL},
    {" in loss record ", MARK_UNWANTED, NULL, NULL, NULL},

    {"Fatal Python error:", MARK_MESSAGE, "fatal-error", "Python fatal error", python_fatal_error},
    {"Windows fatal exception:", MARK_SIGNAL, NULL, "faulthandler", named_signal},
    {"Timeout (", MARK_SIGNAL, "timeout", "faulthandler", clock_time},
    {"SystemError: ", MARK_MESSAGE, "bad-error-return", "Python traceback", system_error},
    {"C stack trace", MARK_NOISE, NULL, NULL, NULL},
    {"(most recent call first", MARK_PYTHON_THREAD, NULL, NULL, python_thread},
    {"Current thread 0x", MARK_PYTHON_CURRENT, NULL, NULL, NULL},
    {"^Thread 0x", MARK_PYTHON_THREAD, NULL, NULL, NULL},
    {"Traceback (most recent call last", MARK_TRACEBACK, NULL, NULL, NULL},
    {"^Garbage-collecting", MARK_COLLECTING, NULL, NULL, NULL},
    {"Python runtime state: finalizing", MARK_FINALIZING, NULL, NULL, NULL},

    {": Assertion ", MARK_MESSAGE, "assertion", "C assertion", assertion},
    {"Assertion failed: ", MARK_MESSAGE, "assertion", "C assertion", other_assertion},
    {"(): ", MARK_MESSAGE, "heap-corruption", "glibc", glibc_message},
    {"double free or corruption", MARK_MESSAGE, "double-free", "glibc", NULL},
    {"corrupted size vs. prev_size", MARK_MESSAGE, "heap-corruption", "glibc", NULL},
    {"corrupted double-linked list", MARK_MESSAGE, "heap-corruption", "glibc", NULL},
    {"Fatal glibc error: ", MARK_MESSAGE, "abort", "glibc", NULL},
    {"stack smashing detected", MARK_MESSAGE, "stack-buffer-overflow", "glibc", NULL},
    {"buffer overflow detected", MARK_MESSAGE, "buffer-overflow", "glibc", NULL},
    {"pointer being freed was not allocated", MARK_MESSAGE, "invalid-free", "macOS malloc", NULL},
    {"checksum for freed object", MARK_MESSAGE, "heap-corruption", "macOS malloc", NULL},
    {"terminate called ", MARK_MESSAGE, "abort", "C++ runtime", NULL},
    {"pure virtual method called", MARK_MESSAGE, "abort", "C++ runtime", NULL},
    {"has overflowed its stack", MARK_MESSAGE, "stack-overflow", "Rust runtime", NULL},

    {"received signal ", MARK_SIGNAL, NULL, "gdb", debugger_stop},
    {"terminated with signal ", MARK_SIGNAL, NULL, "gdb", debugger_stop},
    {"[Current thread is ", MARK_SELECTS_THREAD, NULL, NULL, numbered_thread},
    {"thread #", MARK_THREAD, NULL, "lldb", lldb_thread},
    {"^Thread ", MARK_THREAD, NULL, NULL, numbered_thread},
    {"Stack trace of thread ", MARK_THREAD, NULL, NULL, numbered_thread},
    {"^Exception Type:", MARK_SIGNAL, NULL, "macOS crash log", named_signal},
    {"*** SIG", MARK_SIGNAL, NULL, NULL, named_signal},
    {"Signal: ", MARK_SIGNAL, NULL, NULL, named_signal},
    {"Caught signal ", MARK_SIGNAL, NULL, NULL, named_signal},

    {"Segmentation fault", MARK_NOTICE, NULL, "exit notice", shell_notice},
    {"Aborted", MARK_NOTICE, NULL, "exit notice", shell_notice},
    {"Abort trap", MARK_NOTICE, NULL, "exit notice", shell_notice},
    {"Bus error", MARK_NOTICE, NULL, "exit notice", shell_notice},
    {"Illegal instruction", MARK_NOTICE, NULL, "exit notice", shell_notice},
    {"Floating point exception", MARK_NOTICE, NULL, "exit notice", shell_notice},
    {"died with <Signals.", MARK_NOTICE, NULL, "exit notice", named_signal},
    {"by signal ", MARK_NOTICE, NULL, "exit notice", named_signal},
    {"exit code 139", MARK_NOTICE, "segv", "exit notice", NULL},
    {"exit code 134", MARK_NOTICE, "abort", "exit notice", NULL},
    {": segfault at ", MARK_NOTICE, "segv", "exit notice", NULL},

    {"^Python runtime state", MARK_NOISE, NULL, NULL, NULL},
    {"^Extension modules:", MARK_NOISE, NULL, NULL, NULL},
    {"^READ of size", MARK_NOISE, NULL, NULL, NULL},
    {"^WRITE of size", MARK_NOISE, NULL, NULL, NULL},
    {"^The signal is caused", MARK_NOISE, NULL, NULL, NULL},
    {"^object address", MARK_NOISE, NULL, NULL, NULL},
    {"^Backtrace stopped", MARK_NOISE, NULL, NULL, NULL},
    {"^No symbol table info", MARK_NOISE, NULL, NULL, NULL},
    {"^No locals", MARK_NOISE, NULL, NULL, NULL},
    {"^[Switching to", MARK_NOISE, NULL, NULL, NULL},
    {"^(gdb)", MARK_NOISE, NULL, NULL, NULL},
    {"^(lldb)", MARK_NOISE, NULL, NULL, NULL},
    {"^Address 0x", MARK_NOISE, NULL, NULL, NULL},
    {"^ERROR:", MARK_NOISE, NULL, NULL, NULL},
    {"^SUMMARY:", MARK_NOISE, NULL, NULL, NULL},
    {"^```", MARK_NOISE, NULL, NULL, NULL},
    {"^~~~", MARK_NOISE, NULL, NULL, NULL},
    {"^====", MARK_NOISE, NULL, NULL, NULL},
    {"^---", MARK_NOISE, NULL, NULL, NULL},
};

bool parse_marker(const char *line, struct marker *marker) {
    struct sieve sieve;
    sieve_fill(&sieve, line);
    for (const struct row *row = rows; row < rows + COUNT_OF(rows); row++) {
        const char *end = line, *text = row->text + (*row->text == '^');
        if (!sieve_may_hold(&sieve, text))
            continue;
        if (text == row->text ? !(end = text_after(line, text)) : !take_text(&end, text))
            continue;
        struct found found = {line, end - strlen(text), end};
        *marker =
            (struct marker){.type = row->type, .format = row->format, .message = found.start, .thread = -1};
        if (row->kind)
            set_kind(marker, row->kind);
        if (!row->refine || row->refine(&found, marker))
            return true;
    }
    return false;
}

bool starts_marker(const char *line) {
    struct marker marker;
    if (!parse_marker(line, &marker))
        return false;
    frame_free(&marker.origin);
    return true;
}
