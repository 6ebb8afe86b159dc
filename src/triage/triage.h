// Reading crash reports as people paste them.
#pragma once

#include "triage/stack.h"
#include "util/error.h"

// A report owns everything that it points to.
struct crash_report {
    char *kind;          // as in docs/cases.md: "segv", "heap-use-after-free", "data-race", "fatal-error"...
    char *message;       // the line that says what went wrong, or NULL
    struct stack native; // of the thread that failed
    struct stack python;
    struct stack allocated, freed; // from a sanitizer or Valgrind
    struct stack other;            // the earlier access of a data race
    VEC(char *) mentioned;         // function names in the prose, when there is no trace
};

struct crash_reports {
    struct crash_report *items;
    size_t count, capacity;
};

// Both append the reports that they find, in order. Finding none is not a failure.
void triage_text(const char *bytes, size_t size, struct crash_reports *reports);
bool triage_file(const char *path, struct crash_reports *reports, struct error *error);
void crash_reports_free(struct crash_reports *reports);

// Whether two reports show the same crash, though one may lack inlined frames, symbols or a native stack, or
// know the exact kind (heap-use-after-free) where the other saw only its effect (segv).
bool crash_reports_match(const struct crash_report *first, const struct crash_report *second);
