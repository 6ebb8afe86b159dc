// Shared by the files that make up a merge.
#pragma once

#include "nightly/merge.h"
#include "report/report.h"

struct shard {
    char *folder;
    json_t *progress; // shard.json
};

struct merge {
    struct night *night;
    bool is_preview;
    VEC(struct shard) shards;
    struct report report;
    json_t *lines; // a coverage, as in lines.h
};

// The job's part of the shard's progress, or NULL.
static inline const json_t *shard_record(const struct shard *shard, const struct job *job) {
    return json_object_get(json_object_get(shard->progress, "jobs"), job->name);
}

static inline const char *shard_id(const struct shard *shard) {
    return json_get_text(shard->progress, "id", "");
}

// In gather.c. Finds the shards, and warns of those that are damaged, unfinished or missing.
bool merge_gather(struct merge *merge, char *const *paths, size_t count, const json_t *state,
                  bool *is_complete, struct error *error);
// In sorting.c. Gives each finding its status, keeps its case, and adds it to the report.
bool merge_findings(struct merge *merge, struct error *error);
// In minimize.c. Updates the kept corpus and the line coverage, and adds the counts to `summary`.
bool merge_corpus(struct merge *merge, const struct job *job, json_t *summary, json_t *notes,
                  struct error *error);
