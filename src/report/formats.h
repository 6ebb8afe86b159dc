// The writers behind report_render, and the grouping that they share.
#pragma once

#include "report/report.h"

#include <stdio.h>

// The cases with one signature. The first is the one to show: the most urgent status, then the one that
// replays best, then the one with the fewest choices.
struct group {
    const char *signature;
    enum status status;
    size_t position; // among the signatures, as they were loaded
    VEC(const struct finding *) cases;
};

// Borrows from the report.
struct groups {
    struct group *items;
    size_t count, capacity;
};

void groups_make(const struct report *report, struct groups *groups);
void groups_free(struct groups *groups);

// What was run, as typed. Borrowed.
const char *target_label(const struct target *target);
// "3 findings (1 new, 2 known)", which the caller frees.
char *findings_total(const struct groups *groups);
// "2 campaigns, 1,412 runs in 3 min", which the caller frees; NULL when there is no campaign.
char *campaigns_total(const struct report *report);
// "120 of 150 lines (80.0%)", which the caller frees; NULL when there is no line coverage.
char *lines_total(const struct line_coverage *coverage);

void html_write(FILE *out, const struct report *report, const struct groups *groups);
void sarif_write(FILE *out, const struct report *report, const struct groups *groups);
void junit_write(FILE *out, const struct report *report, const struct groups *groups);
void markdown_write(FILE *out, const struct report *report, const struct groups *groups);
