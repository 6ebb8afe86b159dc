// A finding as text for a person to read.
#pragma once

#include "finding/finding.h"

#include <stdio.h>

enum report_detail {
    REPORT_BRIEF,      // the summary, then only the stacks that explain the failure, cut short
    REPORT_FULL,       // every thread, and the run's output
    REPORT_EVERYTHING, // the same, with nothing hidden or folded
};

// A finding that has a folder gets a replay command. Uses colour only when `out` is a terminal and NO_COLOR
// is unset.
void report_finding(FILE *out, const struct finding *finding, enum report_detail detail);

// The same text without colour, for reports that quote it. The caller frees it.
char *report_finding_text(const struct finding *finding, enum report_detail detail);
