// A case as a script that needs no Jostle (docs/export.md). The caller frees every `char *` result.
#pragma once

#include "finding/case.h"

// The names under which `jostle export` keeps its scripts in the case's folder, for reports to show.
#define CASE_EXPORT "export.py"
#define CASE_EXPORT_GDB "export.gdb"

// What running a script showed.
struct measurement {
    long tried, failed;
    double seconds_allowed; // for each try
    double median_seconds;  // of the tries that failed
    char *versions;         // "Python 3.13.0t, numpy 2.2.1", or NULL
    char *failure;          // "crashed with SIGSEGV", or NULL
    char *problem;          // why it could not run, or NULL
    enum { GDB_NOT_RUN, GDB_PASSED, GDB_FAILED } under_gdb;
};

// The Python script, or NULL if the case cannot have one. `measured` may be NULL. Runs nothing.
char *export_script(const struct saved_case *saved, const struct measurement *measured, struct error *error);
// Commands that make gdb hold a thread where the case stops one, or NULL if it stops none at a known place.
// `script` and `commands` are the names by which the two files' text refers to them.
char *export_gdb_commands(const struct saved_case *saved, const char *script, const char *commands);

// Runs the script up to `tries` times, and starts no more once they have taken `seconds` in all.
void export_measure(const struct target *target, const char *script, long tries, double seconds,
                    struct measurement *measured);
// Does nothing if gdb is not installed.
void export_measure_gdb(const struct target *target, const char *script, const char *commands,
                        struct measurement *measured);
// One sentence on the result.
char *measurement_text(const struct measurement *measured);
void measurement_free(struct measurement *measured);
