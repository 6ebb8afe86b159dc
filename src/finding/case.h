// Saved cases (docs/cases.md).
#pragma once

#include "exec/plan.h"
#include "finding/finding.h"

enum { CASE_FORMAT = 1 };
#define CASE_INPUT "input" // the file of libFuzzer's that the case was made from, if any

// A case owns all of its members.
struct saved_case {
    struct finding *finding;
    struct target target; // a copy of the finding's, which a command may change for its own runs
    struct plan plan;
    char *checkout; // the copy of the project that the target was moved to (finding/checkout.h), or NULL
};

// Reads only the folder's case.json. The caller frees the result, which is NULL on failure.
struct finding *case_read_finding(const char *folder, struct error *error);
// `path` is the folder, its case.json or its CASE_INPUT. Runs nothing.
bool case_load(struct saved_case *saved, const char *path, struct error *error);
void case_free(struct saved_case *saved);
// Writes a folder under `out`, whole or not at all, and sets the finding's folder and target. An earlier case
// of the same signature and cause is replaced.
bool case_save(const char *out, struct finding *finding, const struct target *target, const struct plan *plan,
               const struct plan *original, struct error *error);
// Tells a saved case from the others in its folder: its signature, and its identity if they share that. The
// caller frees it.
char *case_key(const struct finding *finding);
// Adds another form of its cause to a saved case.
bool case_add_form(const char *folder, const struct finding *form, struct error *error);
// Writes a changed finding and tape back.
bool case_update(const struct saved_case *saved, struct error *error);
