// The versions that a file mentions, in prose, package lists and paths.
#pragma once

#include "triage/crash/report.h"

// All zeros is an empty one.
struct versions {
    struct version *items;
    size_t count, capacity;
    size_t dropped;
};

void versions_read(struct versions *versions, const char *line);
// Gives each report from `first` on the versions that bear on it, Python's first. Frees the versions.
void versions_finish(struct versions *versions, struct crash_reports *reports, size_t first);
