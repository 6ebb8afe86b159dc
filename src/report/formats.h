// The writers behind report_render, and the grouping that they share.
#pragma once

#include "report/report.h"

#include <stdio.h>

// In the order shown.
enum status { STATUS_NEW, STATUS_NONE, STATUS_KNOWN, STATUS_SUPPRESSED, STATUS_FIXED };

// The cases with one signature. The first is the one to show: the most urgent status, then the one that
// replays best, then the one with the fewest choices.
struct group {
    const char *signature, *kind;
    enum status status;
    VEC(const struct report_item *) cases;
};

// Borrows from the report.
struct groups {
    struct group *items;
    size_t count, capacity;
};

void groups_make(const struct report *report, struct groups *groups);
void groups_free(struct groups *groups);

// What was run, as typed, for a finding or a campaign. Borrowed.
const char *target_label(const json_t *stored);
// "3 findings (1 new, 2 known)", which the caller frees.
char *findings_tally(const struct groups *groups);
// "2 campaigns, 1,412 runs in 3 min", which the caller frees; NULL when there is no campaign.
char *campaigns_tally(const struct report *report);
// "120 of 150 lines (80.0%)", which the caller frees; NULL when there is no line coverage.
char *lines_tally(const struct report *report);

void html_write(FILE *out, const struct report *report, const struct groups *groups);
void sarif_write(FILE *out, const struct report *report, const struct groups *groups);
void junit_write(FILE *out, const struct report *report, const struct groups *groups);
void markdown_write(FILE *out, const struct report *report, const struct groups *groups);
