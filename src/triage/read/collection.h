// The reports of one file. It puts together the halves of one crash, counts repeats and keeps to the limits.
#pragma once

#include "triage/crash/report.h"

// All zeros is an empty one.
struct collection {
    struct crash_reports reports;
    VEC(uint64_t) keys;         // one for each report; equal for repeats
    struct crash_report latest; // waits for its other half
    size_t latest_end, bytes;
};

// Takes over the report, whose last line was `end`.
void collection_add(struct collection *collection, struct crash_report *report, size_t end);
// Appends the reports to `out`, and leaves the collection empty.
void collection_finish(struct collection *collection, struct crash_reports *out);
