// Saved cases (docs/cases.md).
#pragma once

#include "exec/plan.h"
#include "exec/target.h"
#include "triage/triage.h"

enum { CASE_FORMAT = 1, CAMPAIGN_FORMAT = 1 };

// A case owns all of its members.
struct saved_case {
    char *folder;
    json_t *json;
    struct target target;
    struct plan plan;
};

// `path` is the folder or its case.json. Runs nothing.
bool case_load(struct saved_case *saved, const char *path, struct error *error);
void case_free(struct saved_case *saved);
// Writes the folder under `out`, whole or not at all, and returns its path for the caller to free. NULL on
// failure. An earlier case of the same signature is replaced.
char *case_save(const char *out, json_t *finding, const struct target *target, const struct plan *plan,
                const struct plan *original, struct error *error);
// Writes a changed finding and tape back.
bool case_update(const struct saved_case *saved, struct error *error);
// The finding in the form that crash_reports_match() compares. The caller frees it.
void case_to_report(const json_t *finding, struct crash_report *report);
