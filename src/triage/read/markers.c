#include "triage/read/markers.h"

#include "triage/read/handlers.h"
#include "triage/read/refine.h"
#include "triage/read/sieve.h"
#include "util/scan.h"

#include <string.h>

static const struct marker_row common_rows[] = {
    {"Sanitizer:", MARK_VERDICT, KIND_NONE, NULL, refine_sanitizer},
    {"Sanitizer failed to allocate", MARK_VERDICT, KIND_OUT_OF_MEMORY, "AddressSanitizer", refine_one_stack},
    {": runtime error: ", MARK_VERDICT, KIND_UNDEFINED_BEHAVIOR, "UndefinedBehaviorSanitizer",
     refine_runtime_error},
    {"Direct leak of ", MARK_VERDICT, KIND_MEMORY_LEAK, "LeakSanitizer", refine_one_stack},
    {"Indirect leak of ", MARK_UNWANTED},
    {"freed by thread", MARK_FREED},
    {"allocated by thread", MARK_ALLOCATED},
    {"Location is heap block", MARK_ALLOCATED},
    {"Previous write of", MARK_OTHER_ACCESS},
    {"Previous read of", MARK_OTHER_ACCESS},
    {"Previous atomic ", MARK_OTHER_ACCESS},
    {"^Thread T", MARK_UNWANTED},

    {"Invalid read of size", MARK_VERDICT, KIND_SEGV, "Valgrind", refine_one_stack},
    {"Invalid write of size", MARK_VERDICT, KIND_SEGV, "Valgrind", refine_one_stack},
    {"Jump to the invalid address", MARK_VERDICT, KIND_SEGV, "Valgrind", refine_one_stack},
    {"Invalid free()", MARK_VERDICT, KIND_INVALID_FREE, "Valgrind", refine_one_stack},
    {"Mismatched free()", MARK_VERDICT, KIND_ALLOC_DEALLOC_MISMATCH, "Valgrind", refine_one_stack},
    {"Conditional jump or move depends", MARK_VERDICT, KIND_USE_OF_UNINITIALIZED_VALUE, "Valgrind",
     refine_one_stack},
    {"Use of uninitialised value", MARK_VERDICT, KIND_USE_OF_UNINITIALIZED_VALUE, "Valgrind",
     refine_one_stack},
    {"Syscall param ", MARK_VERDICT, KIND_USE_OF_UNINITIALIZED_VALUE, "Valgrind", refine_one_stack},
    {"Source and destination overlap", MARK_VERDICT, KIND_MEMCPY_PARAM_OVERLAP, "Valgrind", refine_one_stack},
    {" has a fishy ", MARK_VERDICT, KIND_ALLOCATION_SIZE_TOO_BIG, "Valgrind", refine_one_stack},
    {"Possible data race during", MARK_VERDICT, KIND_DATA_RACE, "Valgrind", refine_one_stack},
    {"Stack overflow in thread", MARK_VERDICT, KIND_STACK_OVERFLOW, "Valgrind", refine_one_stack},
    {" are definitely lost in", MARK_VERDICT, KIND_MEMORY_LEAK, "Valgrind", refine_one_stack},
    {"with default action of signal", MARK_SIGNAL, KIND_NONE, "Valgrind", refine_valgrind_signal},
    {" block of size ", MARK_FREED, KIND_NONE, NULL, refine_valgrind_block},
    {"Block was alloc'd at", MARK_ALLOCATED},
    {"This conflicts with a previous", MARK_OTHER_ACCESS},
    {" in loss record ", MARK_UNWANTED},

    {"Fatal Python error:", MARK_MESSAGE, KIND_FATAL_ERROR, "Python fatal error", refine_python_fatal_error},
    {"Windows fatal exception:", MARK_SIGNAL, KIND_NONE, "faulthandler", refine_named_signal},
    {"Timeout (", MARK_SIGNAL, KIND_TIMEOUT, "faulthandler", refine_clock_time},
    {"SystemError: ", MARK_MESSAGE, KIND_BAD_ERROR_RETURN, "Python traceback", refine_system_error},
    {"C stack trace", MARK_NOISE},
    {"(most recent call first", MARK_PYTHON_THREAD, KIND_NONE, NULL, refine_python_thread},
    {"Current thread 0x", MARK_PYTHON_CURRENT},
    {"^Thread 0x", MARK_PYTHON_THREAD},
    {"Traceback (most recent call last", MARK_TRACEBACK},
    {"^Garbage-collecting", MARK_COLLECTING},
    {"Python runtime state: finalizing", MARK_FINALIZING},

    {": Assertion ", MARK_MESSAGE, KIND_ASSERTION, "C assertion", refine_assertion},
    {"Assertion failed: ", MARK_MESSAGE, KIND_ASSERTION, "C assertion", refine_other_assertion},
    {"(): ", MARK_MESSAGE, KIND_HEAP_CORRUPTION, "glibc", refine_glibc_message},
    {"double free or corruption", MARK_MESSAGE, KIND_DOUBLE_FREE, "glibc", NULL},
    {"corrupted size vs. prev_size", MARK_MESSAGE, KIND_HEAP_CORRUPTION, "glibc", NULL},
    {"corrupted double-linked list", MARK_MESSAGE, KIND_HEAP_CORRUPTION, "glibc", NULL},
    {"Fatal glibc error: ", MARK_MESSAGE, KIND_ABORT, "glibc", NULL},
    {"stack smashing detected", MARK_MESSAGE, KIND_STACK_BUFFER_OVERFLOW, "glibc", NULL},
    {"buffer overflow detected", MARK_MESSAGE, KIND_BUFFER_OVERFLOW, "glibc", NULL},
    {"pointer being freed was not allocated", MARK_MESSAGE, KIND_INVALID_FREE, "macOS malloc", NULL},
    {"checksum for freed object", MARK_MESSAGE, KIND_HEAP_CORRUPTION, "macOS malloc", NULL},
    {"terminate called ", MARK_MESSAGE, KIND_ABORT, "C++ runtime", NULL},
    {"pure virtual method called", MARK_MESSAGE, KIND_ABORT, "C++ runtime", NULL},
    {"has overflowed its stack", MARK_MESSAGE, KIND_STACK_OVERFLOW, "Rust runtime", NULL},

    {"received signal ", MARK_SIGNAL, KIND_NONE, "gdb", refine_debugger_stop},
    {"terminated with signal ", MARK_SIGNAL, KIND_NONE, "gdb", refine_debugger_stop},
    {"[Current thread is ", MARK_SELECTS_THREAD, KIND_NONE, NULL, refine_numbered_thread},
    {"thread #", MARK_THREAD, KIND_NONE, "lldb", refine_lldb_thread},
    {"^Thread ", MARK_THREAD, KIND_NONE, NULL, refine_numbered_thread},
    {"Stack trace of thread ", MARK_THREAD, KIND_NONE, NULL, refine_numbered_thread},
    {"^Exception Type:", MARK_SIGNAL, KIND_NONE, "macOS crash log", refine_named_signal},
    {"Signal: ", MARK_SIGNAL, KIND_NONE, NULL, refine_named_signal},

    {"Segmentation fault", MARK_NOTICE, KIND_NONE, "exit notice", refine_shell_notice},
    {"Aborted", MARK_NOTICE, KIND_NONE, "exit notice", refine_shell_notice},
    {"Abort trap", MARK_NOTICE, KIND_NONE, "exit notice", refine_shell_notice},
    {"Bus error", MARK_NOTICE, KIND_NONE, "exit notice", refine_shell_notice},
    {"Illegal instruction", MARK_NOTICE, KIND_NONE, "exit notice", refine_shell_notice},
    {"Floating point exception", MARK_NOTICE, KIND_NONE, "exit notice", refine_shell_notice},
    {"died with <Signals.", MARK_NOTICE, KIND_NONE, "exit notice", refine_named_signal},
    {"by signal ", MARK_NOTICE, KIND_NONE, "exit notice", refine_named_signal},
    {"exit code 139", MARK_NOTICE, KIND_SEGV, "exit notice", NULL},
    {"exit code 134", MARK_NOTICE, KIND_ABORT, "exit notice", NULL},
    {": segfault at ", MARK_NOTICE, KIND_SEGV, "exit notice", NULL},

    {"^Python runtime state", MARK_NOISE},
    {"^Extension modules:", MARK_NOISE},
    {"^READ of size", MARK_NOISE},
    {"^WRITE of size", MARK_NOISE},
    {"^The signal is caused", MARK_NOISE},
    {"^Enable tracemalloc", MARK_NOISE},
    {"in use at exit:", MARK_NOISE},
    {"^object address", MARK_NOISE},
    {"^Backtrace stopped", MARK_NOISE},
    {"^No symbol table info", MARK_NOISE},
    {"^No locals", MARK_NOISE},
    {"^[Switching to", MARK_NOISE},
    {"^(gdb)", MARK_NOISE},
    {"^(lldb)", MARK_NOISE},
    {"^Address 0x", MARK_NOISE},
    {"^ERROR:", MARK_NOISE},
    {"^SUMMARY:", MARK_NOISE},
    {"^```", MARK_NOISE},
    {"^~~~", MARK_NOISE},
    {"^====", MARK_NOISE},
    {"^---", MARK_NOISE},
    {0},
};

bool parse_marker_among(const struct marker_row *rows, const char *line, struct marker *marker) {
    struct sieve sieve;
    sieve_fill(&sieve, line);
    for (const struct marker_row *row = rows; row->text; row++) {
        const char *end = line, *text = row->text + (*row->text == '^');
        if (!sieve_may_hold(&sieve, text))
            continue;
        if (text == row->text ? !(end = text_after(line, text)) : !take_text(&end, text))
            continue;
        struct found found = {line, end - strlen(text), end};
        *marker = (struct marker){
            row->type, row->format, row->kind, .message = found.start, .dialect = row->dialect, .thread = -1};
        if (!row->refine || row->refine(&found, marker))
            return true;
    }
    return false;
}

bool parse_marker(const char *line, struct marker *marker) {
    return parse_marker_among(common_rows, line, marker);
}

const char *marker_kind_name(const struct marker *marker) {
    return marker->kind_id == KIND_OTHER ? marker->other_kind
           : marker->kind_id             ? kind_name(marker->kind_id)
                                         : NULL;
}

bool starts_marker(const char *line) {
    struct marker marker;
    if (!parse_marker(line, &marker) && !parse_handler_marker(line, &marker))
        return false;
    frame_free(&marker.origin);
    return true;
}
