// The headlines of crash handlers, and of signals that kill without a crash.
#include "triage/read/handlers.h"
#include "triage/read/refine.h"
#include "util/scan.h"
#include "util/text.h"

#include <signal.h>
#include <string.h>

// A fatal signal, or one that somebody sent to end the process.
static bool refine_any_signal(const struct found *found, struct marker *marker) {
    static const struct {
        const char *name, *words;
        int number;
    } killers[] = {{"SIGTERM", "Terminat", SIGTERM}, {"SIGKILL", "Killed", SIGKILL},
                   {"SIGHUP", "Hangup", SIGHUP},     {"SIGQUIT", "Quit", SIGQUIT},
                   {"SIGINT", "Interrupt", SIGINT},  {"SIGXCPU", "CPU time limit", SIGXCPU}};
    if (refine_named_signal(found, marker))
        return true;
    const char *at = found->end + strspn(found->end, " :(");
    int number = 0;
    take_number(&at, &number);
    for (size_t i = 0; i < COUNT_OF(killers); i++)
        if (number == killers[i].number || strstr(found->start, killers[i].name) ||
            strstr(found->start, killers[i].words))
            return marker_set_kind(marker, KIND_KILLED);
    return false;
}

// For a row whose text follows the signal's name.
static bool refine_whole_line(const struct found *found, struct marker *marker) {
    marker->message = found->line + strspn(found->line, "# ");
    return refine_any_signal(&(struct found){found->line, found->line, found->line}, marker);
}

static bool refine_glog_or_abseil(const struct found *found, struct marker *marker) {
    marker->format = strstr(found->end, "received at time=") ? "Abseil" : "glog";
    return refine_any_signal(found, marker);
}

// Whoever stops a program with Ctrl-C in a debugger is looking at a hang, so that is left to the other table.
static bool refine_debugger_kill(const struct found *found, struct marker *marker) {
    marker->message = found->line;
    return !strstr(found->end, "SIGINT") && refine_any_signal(found, marker) &&
           marker->kind_id == KIND_KILLED;
}

static bool refine_kill_notice(const struct found *found, struct marker *marker) {
    (void)marker;
    return !*found->end || name_in(skip_spaces(found->end), "(Signal* :*");
}

// "F0106 10:00:00.123 41 table.cc:88] Check failed: ..."
static bool refine_failed_check(const struct found *found, struct marker *marker) {
    const char *end = found->start;
    while (end > found->line && strchr(" ]:", end[-1]))
        end--;
    const char *file = end;
    while (file > found->line && file[-1] != ' ')
        file--;
    if (file == end || !is_digit(end[-1]) || !memchr(file, ':', (size_t)(end - file)))
        return false;
    // An exception's text may quote a check that was not fatal.
    if (memmem(found->line, (size_t)(file - found->line), "Error", strlen("Error")))
        return false;
    frame_set_source(&marker->origin, file, end);
    marker->message = file;
    return true;
}

// "thread 'main' panicked at src/f.rs:3:5:" with the message on the next line, or before Rust 1.73,
// "thread 'main' panicked at 'message', src/f.rs:3:5".
static bool refine_panic(const struct found *found, struct marker *marker) {
    if (!strstr(found->line, "thread '"))
        return false;
    const char *file = *found->end == '\'' ? strrchr(found->end, ' ') : found->end - 1;
    if (!file)
        return false;
    const char *end = strchrnul(++file, ' ');
    marker->one_stack = true;
    marker->goes_on = *found->end != '\'' && !*end;
    if (strstr(file, "core/src/panicking.rs")) // the second panic, by which one that cannot unwind aborts
        marker->type = MARK_UNWANTED, marker->kind_id = KIND_NONE;
    else if (memmem(file, (size_t)(end - file), ".rs:", strlen(".rs:")))
        frame_set_source(&marker->origin, file, end);
    return true;
}

static const struct marker_row rows[] = {
    {"*** SIG", MARK_SIGNAL, .refine = refine_glog_or_abseil},
    {"*** Signal ", MARK_SIGNAL, .format = "folly", refine_any_signal},
    {"Check failed: ", MARK_MESSAGE, KIND_ASSERTION, "glog", refine_failed_check},
    {"^*** Aborted at ", MARK_NOISE},
    {"^*** Check failure stack", MARK_NOISE},
    {"Caught signal number ", MARK_SIGNAL, .format = "PETSc", refine_any_signal},
    {"Caught signal ", MARK_SIGNAL, .format = "UCX", refine_any_signal},
    {"^Signal: ", MARK_SIGNAL, .format = "Open MPI", refine_any_signal},
    {"), PID: ", MARK_SIGNAL, .format = "PyTorch", refine_whole_line},
    {") at pc=0x", MARK_SIGNAL, .format = "JVM", refine_whole_line},
    {"Unhandled SIG", MARK_NOTICE, .format = "cysignals", refine_any_signal},
    {"*** Break *** segmentation violation", MARK_SIGNAL, KIND_SEGV, "ROOT"},
    {"Stack trace (most recent call last)", MARK_NATIVE_HEADER, .format = "backward-cpp"},

    {"panicked at ", MARK_MESSAGE, KIND_PANIC, "Rust panic", refine_panic},
    {"^stack backtrace:", MARK_NATIVE_HEADER, .dialect = DIALECT_RUST},
    {"pyo3_runtime.PanicException", MARK_NOTICE, KIND_PANIC, "Rust panic"},

    {"C++ Traceback (most recent call last", MARK_NATIVE_HEADER, .format = "Paddle",
     .dialect = DIALECT_PADDLE},
    {" is detected by the operating system", MARK_NOTICE, .refine = refine_whole_line},
    {"SignalInfo: ", MARK_NOISE},
    {"!!! Segfault encountered", MARK_SIGNAL, KIND_SEGV, "TVM", .dialect = DIALECT_TVM},
    {"FFI encountered a Segfault", MARK_SIGNAL, KIND_SEGV, "TVM", .dialect = DIALECT_OLDER_TVM},

    {"received signal ", MARK_SIGNAL, .format = "gdb", refine_debugger_kill},
    {"terminated with signal ", MARK_SIGNAL, .format = "gdb", refine_debugger_kill},
    {"^Terminated", MARK_NOTICE, KIND_KILLED, "exit notice", refine_kill_notice},
    {"^Killed", MARK_NOTICE, KIND_KILLED, "exit notice", refine_kill_notice},
    {"exit code 137", MARK_NOTICE, KIND_KILLED, "exit notice"},
    {"exit code 143", MARK_NOTICE, KIND_KILLED, "exit notice"},
    {"DUE TO TIME LIMIT", MARK_NOTICE, KIND_KILLED, "exit notice"},
    {0},
};

bool parse_handler_marker(const char *line, struct marker *marker) {
    return parse_marker_among(rows, line, marker);
}
