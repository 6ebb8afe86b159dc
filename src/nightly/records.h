// The JSON files of a nightly folder (docs/nightly.md), as structs. Each owns all that it points to, and is
// freed by schema_free() with its schema.
#pragma once

#include "finding/campaign_record.h"
#include "report/report.h"

enum { STATE_FORMAT = 1, SHARD_FORMAT = 1, SURVEY_FORMAT = 1, RESULT_FORMAT = 1 };

// kept/state.json
struct night_state {
    long nights;
    struct words merged; // the ids of the latest shards that were merged
};

struct rechecked_case {
    char *key; // case_key()
    enum recheck verdict;
};

// How far one shard has come with one job.
struct job_progress {
    char *name;
    double seconds;
    long runs, attempts;
    long runs_before_search; // -1 until the search starts
    bool searched, done;
    char *error; // why it could not run
    VEC(struct rechecked_case) rechecked;
};

// shard.json
struct shard_progress {
    char *id;
    long shard, shards; // `shard` counts from 1
    long seed;
    bool finished;
    VEC(struct job_progress) jobs;
};

struct traced_tape {
    char *name;
    VEC(long) features; // hashes of what it reaches and the empty tape does not
};

// A libFuzzer input.
struct merged_input {
    char *name;
    bool is_needed;
};

// A source file, with one of lines.h's marks for each of its lines.
struct marked_lines {
    char *file, *marks;
};

struct line_marks {
    struct marked_lines *items;
    size_t count, capacity;
};

// survey.json
struct survey_record {
    VEC(struct traced_tape) tapes;
    VEC(struct merged_input) inputs;
    struct line_marks lines;
    struct words notes;
    struct losses losses;
};

// One for each cause.
struct listed_finding {
    enum status status;
    struct failure_kind kind;
    char *signature, *identity, *reason, *folder;
    const struct finding *source; // borrowed while the list is made; no part of the file
    struct words jobs;
    struct needed_levers faults;
    struct replay_counts replays;
};

struct corpus_counts {
    long kept, dropped;
};

struct job_result {
    char *name, *error;
    long runs;
    double seconds;
    struct corpus_counts *corpus; // NULL until it has been merged
    struct words notes;
    struct tested tested;
};

// report/nightly.json
struct night_result {
    bool merged, complete;
    VEC(struct listed_finding) findings; // the most urgent first
    VEC(struct job_result) jobs;
    struct line_coverage lines;
    VEC(long) idle_suppressions; // lines of the config
    struct words warnings;
};

extern const struct schema night_state_schema, shard_progress_schema, survey_record_schema,
    night_result_schema;

// NULL if the shard has not started the job.
struct job_progress *shard_job(const struct shard_progress *shard, const char *name);
// RECHECK_NONE if the case has not been replayed, or `job` is NULL.
enum recheck job_rechecked(const struct job_progress *job, const struct finding *kept);
