// Reading crash reports as people paste them.
#pragma once

#include "triage/crash/report.h"
#include "util/error.h"

#include <stdio.h>

#define TRIAGE_MAX_BYTES (UINT64_C(1) << 30)

// These append the reports that they find, in order, and a repeated one once. Finding none is not a failure.

// For the output of a run of Jostle's own. A crash handler's text is passed over there, since the runtime
// sees the failure first hand, and so is prose.
void triage_text(const char *bytes, size_t size, struct crash_reports *reports);

struct triage_options {
    const char *const *binaries; // to look up module+offset in, besides those at the report's own paths
    size_t binary_count;
    bool takes_exception; // When nothing crashed, the last Python traceback is the failure.
};
// Also reads the prose around the reports, and makes a report of it when there is no other. `name` stands for
// the stream in errors.
bool triage_stream(FILE *in, const char *name, const struct triage_options *options,
                   struct crash_reports *reports, struct error *error);
bool triage_file(const char *path, const struct triage_options *options, struct crash_reports *reports,
                 struct error *error);
// For --match: triage_file() with `takes_exception`.
bool triage_failure_file(const char *path, struct crash_reports *reports, struct error *error);
