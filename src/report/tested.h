// What a campaign tested, worded once for every format.
#pragma once

#include "finding/campaign_record.h"

struct tested_row {
    const char *label; // static text, of at most ten characters
    char *text;
};

struct tested_rows {
    struct tested_row *items;
    size_t count, capacity;
};

// With `is_brief`, long lists are cut, and say so.
struct tested_rows tested_rows_make(const struct tested *tested, bool is_brief);
void tested_rows_free(struct tested_rows *rows);

// NULL if the campaign tested something.
const char *why_untested(const struct campaign_record *campaign);

// These print the rows of a summary on the terminal.
void report_row(FILE *out, const char *label, const char *text);
// After a finding, only the interpreter matters.
void report_tested(FILE *out, const struct tested *tested, bool has_finding);
