#include "nightly/records.h"

#include "finding/case.h"
#include "util/text.h"

// clang-format off
const struct schema night_state_schema = SCHEMA_STRUCT(struct night_state,
    MEMBER(struct night_state, "nights", nights, schema_count),
    MEMBER(struct night_state, "merged", merged, schema_texts));

static const struct schema rechecked_case_schema = SCHEMA_ONLY(struct rechecked_case, verdict, recheck_schema),
                           rechecked_schema = SCHEMA_MAP(rechecked_case_schema);

static const struct schema job_progress_schema = SCHEMA_STRUCT(struct job_progress,
    MEMBER(struct job_progress, "rechecked", rechecked, rechecked_schema),
    MEMBER(struct job_progress, "seconds", seconds, schema_duration),
    MEMBER(struct job_progress, "runs", runs, schema_count),
    MEMBER(struct job_progress, "runs_before_search", runs_before_search, schema_integer, DEFAULT_OMITTED),
    MEMBER(struct job_progress, "attempts", attempts, schema_count, DEFAULT_OMITTED),
    MEMBER(struct job_progress, "searched", searched, schema_flag, DEFAULT_OMITTED),
    MEMBER(struct job_progress, "done", done, schema_flag, DEFAULT_OMITTED),
    MEMBER(struct job_progress, "error", error, schema_text, DEFAULT_OMITTED));
static const struct schema jobs_progress_schema = SCHEMA_MAP(job_progress_schema);

const struct schema shard_progress_schema = SCHEMA_STRUCT(struct shard_progress,
    MEMBER(struct shard_progress, "id", id, schema_text),
    MEMBER(struct shard_progress, "shard", shard, schema_count),
    MEMBER(struct shard_progress, "shards", shards, schema_count),
    MEMBER(struct shard_progress, "seed", seed, schema_integer),
    MEMBER(struct shard_progress, "jobs", jobs, jobs_progress_schema),
    MEMBER(struct shard_progress, "finished", finished, schema_flag, DEFAULT_OMITTED));

static const struct schema counts_schema = SCHEMA_LIST(schema_count),
                           tape_schema = SCHEMA_ONLY(struct traced_tape, features, counts_schema),
                           input_schema = SCHEMA_ONLY(struct merged_input, is_needed, schema_flag),
                           marks_schema = SCHEMA_ONLY(struct marked_lines, marks, schema_text),
                           tapes_schema = SCHEMA_MAP(tape_schema),
                           inputs_schema = SCHEMA_MAP(input_schema),
                           line_marks_schema = SCHEMA_MAP(marks_schema);

const struct schema survey_record_schema = SCHEMA_STRUCT(struct survey_record,
    MEMBER(struct survey_record, "tapes", tapes, tapes_schema),
    MEMBER(struct survey_record, "inputs", inputs, inputs_schema, DEFAULT_OMITTED),
    MEMBER(struct survey_record, "lines", lines, line_marks_schema),
    MEMBER(struct survey_record, "notes", notes, schema_texts),
    MEMBER(struct survey_record, "losses", losses, losses_schema, DEFAULT_OMITTED));

static const struct schema listed_finding_schema = SCHEMA_STRUCT(struct listed_finding,
    MEMBER(struct listed_finding, "status", status, status_schema),
    MEMBER(struct listed_finding, "kind", kind, failure_kind_schema),
    MEMBER(struct listed_finding, "signature", signature, schema_text),
    MEMBER(struct listed_finding, "identity", identity, schema_text, DEFAULT_OMITTED),
    MEMBER(struct listed_finding, "reason", reason, schema_text),
    MEMBER(struct listed_finding, "case", folder, schema_text),
    MEMBER(struct listed_finding, "jobs", jobs, schema_texts),
    MEMBER(struct listed_finding, "faults", faults, needed_levers_schema),
    MEMBER(struct listed_finding, "replays", replays, replay_counts_schema, DEFAULT_NULL));

static const struct schema corpus_counts_schema = SCHEMA_STRUCT(struct corpus_counts,
    MEMBER(struct corpus_counts, "kept", kept, schema_count),
    MEMBER(struct corpus_counts, "dropped", dropped, schema_count));
static const struct schema corpus_schema = SCHEMA_POINTER(corpus_counts_schema);

static const struct schema job_result_schema = SCHEMA_STRUCT(struct job_result,
    MEMBER(struct job_result, "name", name, schema_text),
    MEMBER(struct job_result, "error", error, schema_text, DEFAULT_OMITTED),
    MEMBER(struct job_result, "corpus", corpus, corpus_schema, DEFAULT_OMITTED),
    MEMBER(struct job_result, "runs", runs, schema_count),
    MEMBER(struct job_result, "seconds", seconds, schema_duration),
    MEMBER(struct job_result, "notes", notes, schema_texts),
    MEMBER(struct job_result, "tested", tested, tested_schema));

static const struct schema file_coverage_schema = SCHEMA_STRUCT(struct file_coverage,
    MEMBER(struct file_coverage, "file", file, schema_text),
    MEMBER(struct file_coverage, "hit", hit, schema_count),
    MEMBER(struct file_coverage, "lines", lines, schema_count));

static const struct schema listed_findings_schema = SCHEMA_LIST(listed_finding_schema),
                           job_results_schema = SCHEMA_LIST(job_result_schema),
                           line_coverage_schema = SCHEMA_LIST(file_coverage_schema);

const struct schema night_result_schema = SCHEMA_STRUCT(struct night_result,
    MEMBER(struct night_result, "merged", merged, schema_flag),
    MEMBER(struct night_result, "complete", complete, schema_flag),
    MEMBER(struct night_result, "findings", findings, listed_findings_schema),
    MEMBER(struct night_result, "jobs", jobs, job_results_schema),
    MEMBER(struct night_result, "lines", lines, line_coverage_schema),
    MEMBER(struct night_result, "idle_suppressions", idle_suppressions, counts_schema),
    MEMBER(struct night_result, "warnings", warnings, schema_texts));
// clang-format on

struct job_progress *shard_job(const struct shard_progress *shard, const char *name) {
    VEC_EACH (job, &shard->jobs)
        if (text_equals(job->name, name))
            return job;
    return NULL;
}

enum recheck job_rechecked(const struct job_progress *job, const struct finding *kept) {
    enum recheck verdict = RECHECK_NONE;
    char *key = case_key(kept);
    for (size_t i = 0; job && i < job->rechecked.count; i++)
        verdict = text_equals(job->rechecked.items[i].key, key) ? job->rechecked.items[i].verdict : verdict;
    free(key);
    return verdict;
}
