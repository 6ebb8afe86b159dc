// Readers for the rest of a line, once a row of the marker table has found its text there.
#pragma once

#include "triage/read/markers.h"

struct found {
    const char *line, *start, *end; // the row's text is from start to end
};

// Fills in what the line says, or returns false, without setting `origin`, when it is not that marker after
// all.
typedef bool refiner(const struct found *found, struct marker *marker);

struct marker_row {
    const char *text; // anywhere in the line; after a ^, only at its start
    enum marker_type type;
    enum kind kind;
    const char *format;
    refiner *refine;
    enum dialect dialect;
};
// The first row that fits wins. The table ends in an empty row.
bool parse_marker_among(const struct marker_row *rows, const char *line, struct marker *marker);

refiner refine_named_signal;
refiner refine_debugger_stop;
refiner refine_lldb_thread;
refiner refine_numbered_thread;
refiner refine_shell_notice;
refiner refine_python_fatal_error;
refiner refine_assertion;
refiner refine_other_assertion;
refiner refine_glibc_message;
refiner refine_sanitizer;
refiner refine_one_stack;
refiner refine_runtime_error;
refiner refine_valgrind_signal;
refiner refine_valgrind_block;
refiner refine_python_thread;
refiner refine_system_error;
refiner refine_clock_time;

// Returns true, so that a refiner can end with it.
bool marker_set_kind(struct marker *marker, enum kind kind);
