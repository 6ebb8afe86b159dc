// Reports on any number of cases and campaigns (docs/reports.md).
//
//     struct report report = {0};
//     if (report_load(&report, "jostle-out", &error))
//         text = report_render(&report, REPORT_HTML);
//     report_free(&report);
#pragma once

#include "finding/campaign_record.h"
#include "util/counter.h"

enum report_format { REPORT_HTML, REPORT_SARIF, REPORT_JUNIT, REPORT_MARKDOWN };

// How many of a source file's lines of code ran.
struct file_coverage {
    char *file;
    long hit, lines;
};

struct line_coverage {
    struct file_coverage *items;
    size_t count, capacity;
};

// All zeros is an empty report. It owns all that it holds.
struct report {
    struct findings findings;
    VEC(struct campaign_record) campaigns;
    struct words warnings; // a sentence for each file that was skipped; every format shows them
    size_t skipped_cases;
    const char *source_root;    // borrowed. Paths in SARIF start here; NULL is the enclosing repository.
    bool without_source;        // Leave out source excerpts.
    struct line_coverage lines; // borrowed
    struct counter visited;     // the folders already loaded
};

// Adds what `path` holds: a case, an output folder, or a tree of those. A damaged file becomes a warning.
// Fails only when `path` is not there, or is some other file.
bool report_load(struct report *report, const char *path, struct error *error);
void report_free(struct report *report);

// The whole document, which the caller frees.
char *report_render(const struct report *report, enum report_format format);
// Renders the report, and replaces the file in one step.
bool report_write(const struct report *report, enum report_format format, const char *path,
                  struct error *error);
