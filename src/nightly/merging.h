// Shared by the files that make up a merge.
#pragma once

#include "nightly/merge.h"
#include "report/report.h"

struct shard {
    char *folder;
    struct shard_progress progress;
};

struct merge {
    struct night *night;
    bool is_preview;
    VEC(struct shard) shards;
    struct report report;
    VEC(const struct job *) finding_jobs; // of each of the report's findings
    struct line_marks lines;
};

// In gather.c. Finds the shards, and warns of those that are damaged, unfinished or missing.
bool merge_gather(struct merge *merge, char *const *paths, size_t count, const struct night_state *state,
                  bool *is_complete, struct error *error);
// In sorting.c. Gives each finding its status, keeps its case, and adds it to the report.
bool merge_findings(struct merge *merge, struct error *error);
// In minimize.c. Updates the kept corpus and the line coverage, and adds to the job's result.
bool merge_corpus(struct merge *merge, const struct job *job, struct job_result *result, struct error *error);
