// A finding as text for a person to read.
#pragma once

#include <jansson.h>
#include <stdio.h>

enum report_detail {
    REPORT_BRIEF,    // the summary, then only the stacks that explain the failure, cut short
    REPORT_FULL,     // every thread, and the run's output
    REPORT_PLUMBING, // the same, with nothing hidden or folded
};

// `finding` is a case.json object (docs/cases.md). `case_path` is the case's folder as the replay command
// should name it, or NULL for no command. Uses colour only when `out` is a terminal and NO_COLOR is unset.
void report_finding(FILE *out, const json_t *finding, const char *case_path, enum report_detail detail);

// The same text without colour, for reports that quote it. The caller frees it.
char *report_finding_text(const json_t *finding, const char *case_path, enum report_detail detail);
