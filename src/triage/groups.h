// Reports from many files, grouped by the crash that they show.
#pragma once

#include "triage/crash/report.h"

struct triaged {
    const char *path; // borrowed
    struct crash_report report;
    char *signature;
    size_t group;
};

struct crash_group {
    size_t best;        // the index of its most detailed report
    size_t best_python; // while grouping: of its first with a Python stack, or else the same
    size_t size;
};

// All zeros is an empty one.
struct grouping {
    VEC(struct triaged) reports;    // in the order given
    VEC(struct crash_group) groups; // the largest first
    struct losses losses;
};

// Takes over the reports, and leaves `reports` empty.
void grouping_add(struct grouping *grouping, const char *path, struct crash_reports *reports);
// Call it once, after the last file.
void grouping_finish(struct grouping *grouping);
void grouping_free(struct grouping *grouping);
