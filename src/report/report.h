// Reports on any number of cases and campaigns (docs/reports.md).
//
//     struct report report = {0};
//     if (report_load(&report, "jostle-out", &error))
//         text = report_render(&report, REPORT_HTML);
//     report_free(&report);
#pragma once

#include "util/error.h"
#include "util/memory.h"

#include <jansson.h>

enum report_format { REPORT_HTML, REPORT_SARIF, REPORT_JUNIT, REPORT_MARKDOWN };

struct report_item {
    json_t *json; // the case.json or campaign.json object
    char *path;   // its folder; may be NULL
};

// All zeros is an empty report. It owns all that it holds. Before rendering, a caller may set a finding's
// "status" ("new", "known", "suppressed" or "fixed") and "reason".
struct report {
    VEC(struct report_item) findings, campaigns;
    VEC(char *) warnings; // a sentence for each file that was skipped; every format shows them
    size_t skipped_cases;
    const char *source_root; // borrowed. Paths in SARIF start here; NULL is the enclosing repository.
    bool without_source;     // Leave out source excerpts.
    const json_t *lines;     // borrowed. Line coverage: an array of {"file", "hit", "lines"}, or NULL.
    json_t *visited;         // private: the folders already loaded
};

// Adds what `path` holds: a case, an output folder, or a tree of those. A damaged file becomes a warning.
// Fails only when `path` is not there, or is some other file.
bool report_load(struct report *report, const char *path, struct error *error);
// Both take a reference of their own, and copy the path.
void report_add_finding(struct report *report, json_t *finding, const char *case_path);
void report_add_campaign(struct report *report, json_t *campaign, const char *path);
void report_free(struct report *report);

// The whole document, which the caller frees.
char *report_render(const struct report *report, enum report_format format);
// Renders the report, and replaces the file in one step.
bool report_write(const struct report *report, enum report_format format, const char *path,
                  struct error *error);
