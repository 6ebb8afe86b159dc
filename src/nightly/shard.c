#include "nightly/shard.h"

#include "exec/driver.h"
#include "nightly/job.h"
#include "nightly/libfuzzer.h"
#include "report/wording.h"
#include "search/corpus.h"
#include "util/clock.h"
#include "util/files.h"
#include "util/text.h"

#include <math.h>
#include <sys/random.h>
#include <unistd.h>

#define SEARCH_PART 0.9 // of the time that the known cases leave; the survey has the rest
#define LEAST_SEARCH_PART 0.2

char *shard_name(const struct shard_options *options) {
    return text_format("%ld-of-%ld", options->shard + 1, options->shards);
}

bool shard_wants(const struct shard_options *options, const struct job *job) {
    for (size_t i = 0; i < options->only_count; i++)
        if (text_equals(options->only[i], job->name) ||
            text_equals(options->only[i], setting_text(job->settings, KEY_NAME)))
            return true;
    return !options->only_count;
}

static bool is_set(const json_t *record, const char *key) {
    return json_is_true(json_object_get(record, key));
}

static bool mark(struct task *task, const char *stage, struct error *error) {
    json_object_set_new(task->record, stage, json_true());
    return task_save(task, error);
}

// The search gets a copy, so that a merge can go on meanwhile.
static bool gather_corpus(struct task *task, const char *own, struct error *error) {
    int lock = store_lock(task->night, KEPT_LOCK, error);
    if (lock < 0)
        return false;
    struct corpus corpus = {0};
    char *kept = store_corpus(task->night, task->job), *seeds = job_seeds(task->night->config, task->job);
    corpus_read(&corpus, kept);
    close(lock);
    if (seeds)
        corpus_read(&corpus, seeds);
    VEC_EACH (problem, &corpus.problems)
        night_warn(task->night, "%s; it was skipped", *problem);
    bool works = true;
    VEC_EACH (tape, &corpus.tapes)
        works = works && corpus_write(own, &tape->plan, error);
    corpus_free(&corpus);
    free(kept);
    free(seeds);
    return works;
}

static bool search(struct task *task, struct error *error) {
    if (!json_is_integer(json_object_get(task->record, "runs_before_search")))
        json_object_set_new(task->record, "runs_before_search",
                            json_integer(json_get_integer(task->record, "runs", 0)));
    long done = (long)((json_get_integer(task->record, "runs", 0) & INT32_MAX) -
                       (json_get_integer(task->record, "runs_before_search", 0) & INT32_MAX));
    if (task->runs && done >= task->runs)
        return true;
    json_int_t attempt = (json_get_integer(task->record, "attempts", 0) & INT32_MAX) + 1;
    json_object_set_new(task->record, "attempts", json_integer(attempt));
    // With the same seed, a resumed search would spend its time repeating itself.
    if (attempt > 1)
        task->target.seed = (uint32_t)hash_pair(task->target.seed, (uint64_t)attempt);

    char *corpus = text_format("%s/corpus", task->folder),
         *out = text_format("%s/search/%lld", task->folder, attempt);
    struct campaign_options options = {
        .seconds = fmax(task_seconds_left(task) * SEARCH_PART, done ? 0 : task->budget * LEAST_SEARCH_PART),
        .runs = task->runs ? task->runs - done : 0,
        .shard = task->options->shard,
        .shards = task->options->shards,
        .keep_going = true,
        .levers_were_named = job_names_levers(task->job) && task->job->sanitizer == SANITIZER_NONE,
        .stop_when_idle = task->job->settings->of[KEY_UNTIL_IDLE].number > 0,
        .out = out,
        .corpus = corpus};
    struct campaign *campaign = NULL;
    bool works = task_save(task, error) && gather_corpus(task, corpus, error) &&
                 task_campaign(task, &task->target, &options, &campaign, error);
    if (works)
        fprintf(task->night->out, "  searched  %s in %s%s\n",
                count_text(campaign_summary(campaign)->runs, "run").text,
                duration_text(campaign_summary(campaign)->seconds).text,
                campaign_summary(campaign)->is_exhausted ? "; nothing was left to try" : "");
    if (campaign)
        campaign_free(campaign);
    free(corpus);
    free(out);
    return works;
}

static bool run_stages(struct task *task, struct error *error) {
    const struct config *config = task->night->config;
    bool is_built = job_build(config, task->job, error);
    task->began = clock_seconds() - json_get_number(task->record, "seconds", 0);
    if (!is_built || !job_target(config, task->job, task->options->processes, &task->target, error))
        return false;
    task->target.seed = (uint64_t)json_get_integer(task->progress, "seed", 0);
    if (job_is_harness(task->job))
        return task_recheck(task, error) && harness_search(task, error) && harness_survey(task, error);
    return task_recheck(task, error) &&
           (is_set(task->record, "searched") || (search(task, error) && mark(task, "searched", error))) &&
           task_survey(task, error);
}

static bool run_task(struct task *task, struct error *error) {
    FILE *out = task->night->out;
    fprintf(out, "%s%s\n", task->job->name, json_object_get(task->record, "seconds") ? ", resumed" : "");
    fflush(out);
    json_object_del(task->record, "error");
    if (!json_is_object(json_object_get(task->record, "rechecked")))
        json_object_set_new(task->record, "rechecked", json_object());
    bool works = run_stages(task, error);
    if (drivers_interrupted)
        return task_save(task, error) && fail(error, "interrupted; the same command goes on from here");
    if (works)
        return mark(task, "done", error);
    json_object_set_new(task->record, "error", json_text(error->text));
    fputs("  could not run\n", out);
    return task_save(task, error);
}

static double weight_of(const struct job *job) {
    return fmax(job->settings->of[KEY_WEIGHT].number, 1);
}

// The job's part of what is left, so that time which one job does not need goes to the later ones.
static double budget_of(const struct task *task) {
    const json_t *records = json_object_get(task->progress, "jobs");
    double left = task->options->seconds, weights = 0, all_weights = 0;
    VEC_EACH (job, &task->night->config->jobs) {
        const json_t *record = json_object_get(records, job->name);
        if (!shard_wants(task->options, job))
            continue;
        all_weights += weight_of(job);
        if (job < task->job || is_set(record, "done"))
            left -= json_get_number(record, "seconds", 0);
        else
            weights += weight_of(job);
    }
    double least = task->options->seconds / all_weights / 2; // Earlier jobs may have run over.
    return task->options->seconds ? weight_of(task->job) * fmax(left / weights, least) : INFINITY;
}

static json_t *new_progress(const struct shard_options *options, const json_t *state) {
    uint64_t bits;
    if (getrandom(&bits, sizeof bits, 0) != sizeof bits)
        bits = hash_pair((uint64_t)getpid(), (uint64_t)(clock_seconds() * 1e9));
    char id[17];
    snprintf(id, sizeof id, "%016llx", (unsigned long long)bits);
    json_int_t seed =
        options->seed >= 0 ? options->seed : (json_get_integer(state, "nights", 0) & INT32_MAX) + 1;
    return json_pack("{si ss sI sI sI s{}}", "format", SHARD_FORMAT, "id", id, "shard",
                     (json_int_t)options->shard + 1, "shards", (json_int_t)options->shards, "seed", seed,
                     "jobs");
}

// A shard's folder is cleared only once a merge has taken all that is in it.
static json_t *open_progress(struct night *night, const struct shard_options *options, const char *folder,
                             const char *path, const json_t *state) {
    struct error problem;
    json_t *progress = json_read_versioned(path, SHARD_FORMAT, &problem);
    const char *id = json_get_text(progress, "id", NULL);
    bool is_whole = id && json_is_object(json_object_get(progress, "jobs"));
    if (is_whole && state_has_merged(state, id)) {
        char *trash = text_format("%s/shards/.merged", night->folder);
        path_remove(trash);
        path_remove(rename(folder, trash) == 0 ? trash : folder); // A kill must not leave half of it.
        free(trash);
    } else if (is_whole) {
        if (options->seed >= 0 && options->seed != json_get_integer(progress, "seed", 0)) {
            json_object_set_new(progress, "seed", json_integer(options->seed));
            json_object_clear(json_object_get(progress, "jobs"));
        }
        return progress;
    } else if (access(path, F_OK) == 0) {
        night_warn(night, "%s is damaged, so the shard starts again; its findings and tapes are kept", path);
    }
    json_decref(progress);
    return new_progress(options, state);
}

static bool run_jobs(struct night *night, const struct shard_options *options, const char *folder,
                     const char *path, json_t *progress, struct error *error) {
    json_t *records = json_object_get(progress, "jobs");
    VEC_EACH (job, &night->config->jobs) {
        if (!shard_wants(options, job) || is_set(json_object_get(records, job->name), "done"))
            continue;
        if (!json_is_object(json_object_get(records, job->name)))
            json_object_set_new(records, job->name, json_object());
        struct task task = {.night = night,
                            .options = options,
                            .job = job,
                            .folder = text_format("%s/%s", folder, job->name),
                            .record = json_object_get(records, job->name),
                            .runs = options->runs ? options->runs : (long)job->settings->of[KEY_RUNS].number,
                            .progress_path = path,
                            .progress = progress};
        task.budget = budget_of(&task);
        bool goes_on = run_task(&task, error);
        task_free(&task);
        if (!goes_on)
            return false;
    }
    json_object_set_new(progress, "finished", json_true());
    return json_write(path, progress, error);
}

bool shard_run(struct night *night, const struct shard_options *options, struct error *error) {
    int lock = store_lock(night, KEPT_LOCK, error);
    if (lock < 0)
        return false;
    char *name = shard_name(options), *folder = text_format("%s/shards/%s", night->folder, name),
         *path = text_format("%s/shard.json", folder);
    json_t *state = state_read(night, error);
    json_t *progress = state ? open_progress(night, options, folder, path, state) : NULL;
    json_object_del(progress, "finished");
    bool works = progress && folder_make(folder, error) && json_write(path, progress, error);
    close(lock);
    works = works && run_jobs(night, options, folder, path, progress, error);
    json_decref(progress);
    json_decref(state);
    free(name);
    free(folder);
    free(path);
    return works;
}
