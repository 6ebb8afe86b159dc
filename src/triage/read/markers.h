// The lines of a report that are not frames: what went wrong, and whose stack comes next.
#pragma once

#include "model/kinds.h"
#include "symbols/stack.h"

enum marker_type {
    // Headlines, from the vaguest to the most exact.
    MARK_NOTICE,  // a shell or a test runner says how a process died
    MARK_SIGNAL,  // a debugger or a handler names the signal
    MARK_MESSAGE, // the program says why it stops
    MARK_VERDICT, // a checking tool names the error
    // Lines that introduce a stack.
    MARK_FREED,
    MARK_ALLOCATED,
    MARK_OTHER_ACCESS,
    MARK_UNWANTED,
    MARK_THREAD,
    MARK_FAILING_THREAD,
    MARK_PYTHON_THREAD,
    MARK_PYTHON_CURRENT,
    MARK_TRACEBACK,
    // The rest.
    MARK_NATIVE_HEADER, // A handler announces its trace.
    MARK_SELECTS_THREAD,
    MARK_COLLECTING,
    MARK_FINALIZING,
    MARK_SUMMARY,
    MARK_NOISE, // belongs to a report, and says nothing that we use
};

// Forms of frame that look like other text, and are read only under the line that announces them.
enum dialect { DIALECT_NONE, DIALECT_RUST, DIALECT_PADDLE, DIALECT_TVM, DIALECT_OLDER_TVM };

struct marker {
    enum marker_type type;
    const char *format;   // static text, or NULL
    enum kind kind_id;    // KIND_NONE when the line names none
    char other_kind[48];  // the tool's own word for KIND_OTHER
    const char *message;  // points into the line
    bool one_stack;       // only the first stack is the failure's; the tool labels the others that we want
    bool goes_on;         // The rest of the message is on the next line.
    enum dialect dialect; // of the frames that follow
    int thread;           // a debugger's number, or -1
    struct frame origin;  // the place that a message names
};

// When it returns true, the caller frees marker->origin.
bool parse_marker(const char *line, struct marker *marker);
// NULL when the line names no kind.
const char *marker_kind_name(const struct marker *marker);
bool starts_marker(const char *line);
