// An audit: from a module's name to its races (docs/audit.md).
//
//     survey.c       finds the package's modules and native code
//     learning.c     has the interpreter find calls that work; journal.c takes in what it learned
//     footprints.c   traces each call alone
//     conflicts.c    pairs the calls by their footprints, and ranks the places at which to stop one
//     shots.c        runs a pair with one such stop; serial.c says whether its answer is right
//     suspects.c     makes findings of the runs that failed
//     searches.c     gives pairs, and single calls, a search of their own
//     races.c        shows that two accesses can be made at the same moment
//     audit.c        shares the time among these; memory.c keeps their work for the next audit
//
// python/jostle/audit is the half that lives in the interpreter.
#pragma once

#include "audit/table.h"
#include "finding/campaign_record.h"

struct audit;

// Everything is borrowed, and must outlive the audit.
struct audit_options {
    const char *module;
    const struct target *target; // says all but what to run
    const struct words *tests;
    double began, seconds;
    long runs; // 0 for no limit
    long jobs, shard, shards;
    const char *out;
    const char *memory;       // the folder in which its work is kept, or NULL for the one with its reports
    bool starts_afresh;       // whatever is kept there
    bool cases_are_elsewhere; // The caller sees to the findings of earlier audits.
    bool leaves_out_changed, skip_shrinking;
    void (*on_progress)(const struct audit *audit, void *context);
    void (*on_finding)(const struct audit_finding *finding, void *context);
    void *context;
};

struct audit_summary {
    const char *module;
    char *folder; // of its reports
    struct campaign_record record;
    struct table table;
    long traced, reached_bytes, code_bytes; // `code_bytes` is 0 if the code is a part of the interpreter
    bool keeps_gil_off, is_exhausted, is_learning;
    bool is_complete;    // It is exhausted, and has dropped nothing.
    char *gil_wanted_by; // the module that would have turned the GIL on, or NULL
};

// Those that can act on one short call.
static inline uint32_t audit_default_levers(void) {
    return LEVER_BIT(LEVER_SCHEDULE) | LEVER_BIT(LEVER_GC) | LEVER_BIT(LEVER_ALLOC) |
           LEVER_BIT(LEVER_FINALIZER);
}

bool audit_check_name(const char *module, struct error *error);
struct audit *audit_create(const struct audit_options *options);
// False if the module cannot be audited, or the results cannot be saved.
bool audit_run(struct audit *audit, struct error *error);
const struct audit_summary *audit_summary(const struct audit *audit);
void audit_free(struct audit *audit);
