#include "triage/read/markers.h"

#include "triage/read/refine.h"
#include "triage/read/sieve.h"
#include "util/scan.h"

#include <string.h>

struct row {
    const char *text; // anywhere in the line; after a ^, only at its start
    enum marker_type type;
    const char *kind, *format;
    refiner *refine;
};

// The first row that fits wins.
static const struct row rows[] = {
    {"Sanitizer:", MARK_VERDICT, NULL, NULL, refine_sanitizer},
    {"Sanitizer failed to allocate", MARK_VERDICT, "out-of-memory", "AddressSanitizer", refine_one_stack},
    {": runtime error: ", MARK_VERDICT, "undefined-behavior", "UndefinedBehaviorSanitizer",
     refine_runtime_error},
    {"Direct leak of ", MARK_VERDICT, "memory-leak", "LeakSanitizer", refine_one_stack},
    {"Indirect leak of ", MARK_UNWANTED, NULL, NULL, NULL},
    {"freed by thread", MARK_FREED, NULL, NULL, NULL},
    {"allocated by thread", MARK_ALLOCATED, NULL, NULL, NULL},
    {"Location is heap block", MARK_ALLOCATED, NULL, NULL, NULL},
    {"Previous write of", MARK_OTHER_ACCESS, NULL, NULL, NULL},
    {"Previous read of", MARK_OTHER_ACCESS, NULL, NULL, NULL},
    {"Previous atomic ", MARK_OTHER_ACCESS, NULL, NULL, NULL},
    {"^Thread T", MARK_UNWANTED, NULL, NULL, NULL},

    {"Invalid read of size", MARK_VERDICT, "segv", "Valgrind", refine_one_stack},
    {"Invalid write of size", MARK_VERDICT, "segv", "Valgrind", refine_one_stack},
    {"Jump to the invalid address", MARK_VERDICT, "segv", "Valgrind", refine_one_stack},
    {"Invalid free()", MARK_VERDICT, "invalid-free", "Valgrind", refine_one_stack},
    {"Mismatched free()", MARK_VERDICT, "alloc-dealloc-mismatch", "Valgrind", refine_one_stack},
    {"Conditional jump or move depends", MARK_VERDICT, "use-of-uninitialized-value", "Valgrind",
     refine_one_stack},
    {"Use of uninitialised value", MARK_VERDICT, "use-of-uninitialized-value", "Valgrind", refine_one_stack},
    {"Syscall param ", MARK_VERDICT, "use-of-uninitialized-value", "Valgrind", refine_one_stack},
    {"Source and destination overlap", MARK_VERDICT, "memcpy-param-overlap", "Valgrind", refine_one_stack},
    {" has a fishy ", MARK_VERDICT, "allocation-size-too-big", "Valgrind", refine_one_stack},
    {"Possible data race during", MARK_VERDICT, "data-race", "Valgrind", refine_one_stack},
    {"Stack overflow in thread", MARK_VERDICT, "stack-overflow", "Valgrind", refine_one_stack},
    {" are definitely lost in", MARK_VERDICT, "memory-leak", "Valgrind", refine_one_stack},
    {"with default action of signal", MARK_SIGNAL, NULL, "Valgrind", refine_valgrind_signal},
    {" block of size ", MARK_FREED, NULL, NULL, refine_valgrind_block},
    {"Block was alloc'd at", MARK_ALLOCATED, NULL, NULL, NULL},
    {"This conflicts with a previous", MARK_OTHER_ACCESS, NULL, NULL, NULL},
    {" in loss record ", MARK_UNWANTED, NULL, NULL, NULL},

    {"Fatal Python error:", MARK_MESSAGE, "fatal-error", "Python fatal error", refine_python_fatal_error},
    {"Windows fatal exception:", MARK_SIGNAL, NULL, "faulthandler", refine_named_signal},
    {"Timeout (", MARK_SIGNAL, "timeout", "faulthandler", refine_clock_time},
    {"SystemError: ", MARK_MESSAGE, "bad-error-return", "Python traceback", refine_system_error},
    {"C stack trace", MARK_NOISE, NULL, NULL, NULL},
    {"(most recent call first", MARK_PYTHON_THREAD, NULL, NULL, refine_python_thread},
    {"Current thread 0x", MARK_PYTHON_CURRENT, NULL, NULL, NULL},
    {"^Thread 0x", MARK_PYTHON_THREAD, NULL, NULL, NULL},
    {"Traceback (most recent call last", MARK_TRACEBACK, NULL, NULL, NULL},
    {"^Garbage-collecting", MARK_COLLECTING, NULL, NULL, NULL},
    {"Python runtime state: finalizing", MARK_FINALIZING, NULL, NULL, NULL},

    {": Assertion ", MARK_MESSAGE, "assertion", "C assertion", refine_assertion},
    {"Assertion failed: ", MARK_MESSAGE, "assertion", "C assertion", refine_other_assertion},
    {"(): ", MARK_MESSAGE, "heap-corruption", "glibc", refine_glibc_message},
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

    {"received signal ", MARK_SIGNAL, NULL, "gdb", refine_debugger_stop},
    {"terminated with signal ", MARK_SIGNAL, NULL, "gdb", refine_debugger_stop},
    {"[Current thread is ", MARK_SELECTS_THREAD, NULL, NULL, refine_numbered_thread},
    {"thread #", MARK_THREAD, NULL, "lldb", refine_lldb_thread},
    {"^Thread ", MARK_THREAD, NULL, NULL, refine_numbered_thread},
    {"Stack trace of thread ", MARK_THREAD, NULL, NULL, refine_numbered_thread},
    {"^Exception Type:", MARK_SIGNAL, NULL, "macOS crash log", refine_named_signal},
    {"*** SIG", MARK_SIGNAL, NULL, NULL, refine_named_signal},
    {"Signal: ", MARK_SIGNAL, NULL, NULL, refine_named_signal},
    {"Caught signal ", MARK_SIGNAL, NULL, NULL, refine_named_signal},

    {"Segmentation fault", MARK_NOTICE, NULL, "exit notice", refine_shell_notice},
    {"Aborted", MARK_NOTICE, NULL, "exit notice", refine_shell_notice},
    {"Abort trap", MARK_NOTICE, NULL, "exit notice", refine_shell_notice},
    {"Bus error", MARK_NOTICE, NULL, "exit notice", refine_shell_notice},
    {"Illegal instruction", MARK_NOTICE, NULL, "exit notice", refine_shell_notice},
    {"Floating point exception", MARK_NOTICE, NULL, "exit notice", refine_shell_notice},
    {"died with <Signals.", MARK_NOTICE, NULL, "exit notice", refine_named_signal},
    {"by signal ", MARK_NOTICE, NULL, "exit notice", refine_named_signal},
    {"exit code 139", MARK_NOTICE, "segv", "exit notice", NULL},
    {"exit code 134", MARK_NOTICE, "abort", "exit notice", NULL},
    {": segfault at ", MARK_NOTICE, "segv", "exit notice", NULL},

    {"^Python runtime state", MARK_NOISE, NULL, NULL, NULL},
    {"^Extension modules:", MARK_NOISE, NULL, NULL, NULL},
    {"^READ of size", MARK_NOISE, NULL, NULL, NULL},
    {"^WRITE of size", MARK_NOISE, NULL, NULL, NULL},
    {"^The signal is caused", MARK_NOISE, NULL, NULL, NULL},
    {"^Enable tracemalloc", MARK_NOISE, NULL, NULL, NULL},
    {"in use at exit:", MARK_NOISE, NULL, NULL, NULL},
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
            marker_set_kind(marker, row->kind);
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
