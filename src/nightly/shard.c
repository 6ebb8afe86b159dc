#include "nightly/shard.h"

#include "exec/driver.h"
#include "nightly/audit.h"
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

static bool mark(struct task *task, bool *stage, struct error *error) {
    *stage = true;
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
    struct job_progress *record = task->record;
    if (record->runs_before_search < 0 || record->runs_before_search > record->runs)
        record->runs_before_search = record->runs;
    long done = record->runs - record->runs_before_search;
    if (task->runs && done >= task->runs)
        return true;
    long attempt = ++record->attempts;
    // With the same seed, a resumed search would spend its time repeating itself.
    if (attempt > 1)
        task->target.seed = (uint32_t)hash_pair(task->target.seed, (uint64_t)attempt);

    char *corpus = text_format("%s/corpus", task->folder),
         *out = text_format("%s/search/%ld", task->folder, attempt);
    struct campaign_options options = {
        .seconds = fmax(task_seconds_left(task) * SEARCH_PART, done ? 0 : task->budget * LEAST_SEARCH_PART),
        .runs = task->runs ? task->runs - done : 0,
        .shard = task->options->shard,
        .shards = task->options->shards,
        .keep_going = true,
        .levers_were_named = task->target.named_levers && task->job->sanitizer == SANITIZER_NONE,
        .stop_when_idle = task->job->settings->of[KEY_UNTIL_IDLE].number > 0,
        .out = out,
        .corpus = corpus};
    struct campaign *campaign = NULL;
    bool works = task_save(task, error) && gather_corpus(task, corpus, error) &&
                 task_campaign(task, &task->target, &options, &campaign, error);
    if (works)
        fprintf(task->night->out, "  searched  %s in %s%s\n",
                count_text(campaign_summary(campaign)->record.runs, "run").text,
                duration_text(campaign_summary(campaign)->record.seconds).text,
                campaign_summary(campaign)->is_complete ? "; nothing was left to try" : "");
    if (works && campaign_summary(campaign)->record.tested.nothing)
        works = fail(error, "nothing was tested: %s", campaign_summary(campaign)->record.tested.nothing);
    if (campaign)
        campaign_free(campaign);
    free(corpus);
    free(out);
    return works;
}

static bool run_stages(struct task *task, struct error *error) {
    const struct config *config = task->night->config;
    bool is_built = job_build(config, task->job, error);
    task->began = clock_seconds() - task->record->seconds;
    if (!is_built || !job_target(config, task->job, task->options->processes, &task->target, error))
        return false;
    task->target.seed = (uint64_t)task->progress->seed;
    if (job_is_audit(task->job))
        return task_recheck(task, error) && audit_search(task, error);
    if (job_is_harness(task->job))
        return task_recheck(task, error) && harness_search(task, error) && harness_survey(task, error);
    return task_recheck(task, error) &&
           (task->record->searched || (search(task, error) && mark(task, &task->record->searched, error))) &&
           task_survey(task, error);
}

static bool run_task(struct task *task, struct error *error) {
    FILE *out = task->night->out;
    fprintf(out, "%s%s\n", task->job->name, task->record->seconds > 0 ? ", resumed" : "");
    fflush(out);
    free(task->record->error);
    task->record->error = NULL;
    bool works = run_stages(task, error);
    if (drivers_interrupted)
        return task_save(task, error) && fail(error, "interrupted; the same command goes on from here");
    if (works)
        return mark(task, &task->record->done, error);
    task->record->error = xstrdup(error->text);
    fputs("  could not run\n", out);
    return task_save(task, error);
}

static double weight_of(const struct job *job) {
    return fmax(job->settings->of[KEY_WEIGHT].number, 1);
}

// The job's part of what is left, so that time which one job does not need goes to the later ones.
static double budget_of(const struct task *task) {
    double left = task->options->seconds, weights = 0, all_weights = 0;
    VEC_EACH (job, &task->night->config->jobs) {
        const struct job_progress *record = shard_job(task->progress, job->name);
        if (!shard_wants(task->options, job))
            continue;
        all_weights += weight_of(job);
        if (job < task->job || (record && record->done))
            left -= record ? record->seconds : 0;
        else
            weights += weight_of(job);
    }
    double least = task->options->seconds / all_weights / 2; // Earlier jobs may have run over.
    return task->options->seconds ? weight_of(task->job) * fmax(left / weights, least) : INFINITY;
}

static struct shard_progress new_progress(const struct shard_options *options,
                                          const struct night_state *state) {
    uint64_t bits;
    if (getrandom(&bits, sizeof bits, 0) != sizeof bits)
        bits = hash_pair((uint64_t)getpid(), (uint64_t)(clock_seconds() * 1e9));
    return (struct shard_progress){.id = text_format("%016llx", (unsigned long long)bits),
                                   .shard = options->shard + 1,
                                   .shards = options->shards,
                                   .seed = options->seed >= 0 ? options->seed : state->nights + 1};
}

// A shard's folder is cleared only once a merge has taken all that is in it.
static struct shard_progress open_progress(struct night *night, const struct shard_options *options,
                                           const char *folder, const char *path,
                                           const struct night_state *state) {
    struct error problem;
    struct shard_progress earlier, fresh = new_progress(options, state);
    schema_read_file(&shard_progress_schema, &earlier, path, SHARD_FORMAT, &problem);
    if (words_hold(&state->merged, earlier.id)) {
        char *trash = text_format("%s/shards/.merged", night->folder);
        path_remove(trash);
        path_remove(rename(folder, trash) == 0 ? trash : folder); // A kill must not leave half of it.
        free(trash);
    } else if (earlier.id && options->seed >= 0 && options->seed != earlier.seed) {
        free(fresh.id);
        fresh.id = xstrdup(earlier.id);
    } else if (earlier.id) {
        schema_free(&shard_progress_schema, &fresh);
        earlier.finished = false;
        return earlier;
    } else if (access(path, F_OK) == 0) {
        night_warn(night, "%s is damaged, so the shard starts again; its findings and tapes are kept", path);
    }
    schema_free(&shard_progress_schema, &earlier);
    return fresh;
}

static bool run_jobs(struct night *night, const struct shard_options *options, const char *folder,
                     const char *path, struct shard_progress *progress, struct error *error) {
    VEC_EACH (job, &night->config->jobs) {
        const struct job_progress *earlier = shard_job(progress, job->name);
        if (!shard_wants(options, job) || (earlier && earlier->done))
            continue;
        if (!earlier)
            VEC_PUSH(&progress->jobs, (struct job_progress){xstrdup(job->name), .runs_before_search = -1});
        struct task task = {.night = night,
                            .options = options,
                            .job = job,
                            .folder = text_format("%s/%s", folder, job->name),
                            .record = shard_job(progress, job->name),
                            .runs = options->runs ? options->runs : (long)job->settings->of[KEY_RUNS].number,
                            .progress_path = path,
                            .progress = progress};
        task.budget = budget_of(&task);
        bool goes_on = run_task(&task, error);
        task_free(&task);
        if (!goes_on)
            return false;
    }
    progress->finished = true;
    return schema_write_file(&shard_progress_schema, progress, path, SHARD_FORMAT, error);
}

bool shard_run(struct night *night, const struct shard_options *options, struct error *error) {
    int lock = store_lock(night, KEPT_LOCK, error);
    if (lock < 0)
        return false;
    char *name = shard_name(options), *folder = text_format("%s/shards/%s", night->folder, name),
         *path = text_format("%s/shard.json", folder);
    struct night_state state;
    struct shard_progress progress = {0};
    bool works = state_read(night, &state, error);
    if (works)
        progress = open_progress(night, options, folder, path, &state);
    works = works && folder_make(folder, error) &&
            schema_write_file(&shard_progress_schema, &progress, path, SHARD_FORMAT, error);
    close(lock);
    works = works && run_jobs(night, options, folder, path, &progress, error);
    schema_free(&shard_progress_schema, &progress);
    schema_free(&night_state_schema, &state);
    free(name);
    free(folder);
    free(path);
    return works;
}
