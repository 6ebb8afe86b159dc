#include "cli/commands.h"
#include "cli/options.h"
#include "cli/progress.h"
#include "exec/driver.h"
#include "nightly/job.h"
#include "nightly/merge.h"
#include "nightly/shard.h"
#include "util/text.h"

#include <unistd.h>

enum { MOST_SHARDS = 4096, DEFAULT_SECONDS = 600 };

static bool check_jobs(const struct config *config, struct shard_options *options, struct error *error) {
    for (size_t i = 0; i < options->only_count; i++) {
        bool is_there = false;
        VEC_EACH (job, &config->jobs)
            is_there |= shard_wants(&(struct shard_options){.only = options->only + i, .only_count = 1}, job);
        if (is_there)
            continue;
        fail(error, "%s has no target '%s'; choose from", config->path, options->only[i]);
        VEC_EACH (job, &config->jobs)
            fail(error, "%s%s %s", error->text, job == config->jobs.items ? "" : ",", job->name);
        return false;
    }
    bool is_endless = false;
    VEC_EACH (job, &config->jobs) {
        if (shard_wants(options, job) && !job_check_variables(config, job, error))
            return false;
        is_endless |= shard_wants(options, job) && !job->settings->of[KEY_RUNS].line;
    }
    if (!options->seconds && !options->runs)
        options->seconds = config->top.of[KEY_TIME].line ? config->top.of[KEY_TIME].number
                           : is_endless                  ? DEFAULT_SECONDS
                                                         : 0;
    return true;
}

// The shard's lock is held to the end of its merge, so a second run waits, and then has a night of its own.
static bool run_shard(struct night *night, const struct shard_options *options, bool merges,
                      struct night_result *result, struct error *error) {
    char *name = shard_name(options), *folder = text_format("%s/shards/%s", night->folder, name);
    drivers_catch_signals();
    int lock = store_lock(night, name, error);
    bool works = lock >= 0 && shard_run(night, options, error) &&
                 night_merge(night, &folder, 1, !merges, result, error);
    fputc('\n', night->out);
    if (lock >= 0)
        close(lock);
    free(name);
    free(folder);
    return works;
}

static bool merge_shards(struct night *night, const struct operands *operands, struct night_result *result,
                         struct error *error) {
    char *own = text_format("%s/shards", night->folder);
    bool works = operands->count > 1 ? night_merge(night, operands->words + 1, (size_t)operands->count - 1,
                                                   false, result, error)
                                     : night_merge(night, &own, 1, false, result, error);
    free(own);
    return works;
}

static int conclude(const struct night *night, const struct night_result *result, bool is_json) {
    int status = EXIT_CLEAN;
    night_print(night, result);
    VEC_EACH (job, &result->jobs)
        if (job->error)
            status = usage_error("%s could not run: %s", job->name, job->error);
    if (is_json) {
        json_t *json = schema_write_versioned(&night_result_schema, result, RESULT_FORMAT);
        json_print(json);
        json_decref(json);
    }
    return result->findings.count && result->findings.items[0].status == STATUS_NEW ? EXIT_FINDING : status;
}

static bool check_arguments(const struct operands *operands, const char *shard, struct shard_options *options,
                            struct error *error) {
    if (operands->rest_count || (operands->count && !text_equals(operands->words[0], "merge")))
        return fail(error, "nightly takes no operand but `merge`; name a config with --config");
    if (operands->count &&
        (shard || options->seconds || options->runs >= 0 || options->seed >= 0 || options->only_count))
        return fail(error, "a merge runs nothing, so it takes only --config, --out and --json");
    if (options->runs == 0)
        return fail(error, "--runs 0 would test nothing");
    options->runs = options->runs < 0 ? 0 : options->runs;
    if (!jobs_check(options->processes, error))
        return false;
    return (!shard || shard_parse(shard, &options->shard, &options->shards, error)) &&
           (options->shards <= MOST_SHARDS || fail(error, "--shard takes at most %d shards", MOST_SHARDS));
}

int command_nightly(int argc, char **argv) {
    struct shard_options options = {.shards = 1, .seed = -1, .runs = -1, .processes = default_jobs()};
    struct config config = {0};
    struct night night = {.config = &config, .folder = "jostle-nightly"};
    struct option_list only = {0};
    const char *path = "jostle.yaml", *shard = NULL;
    bool json = false;
    const struct option table[] = {
        {"--config", "FILE", "the targets and budget (default: jostle.yaml)", .text = &path},
        {"--out", "DIR", "the corpus, known cases and reports (default: jostle-nightly)",
         .text = &night.folder},
        {"--shard", "I/N", "do the Ith of N parts, counting from 1, and leave the merge for later",
         .text = &shard},
        {"--time", "SECONDS", "the budget for all targets together, in place of the config's",
         .seconds = &options.seconds},
        {"--runs", "N", "the budget for each target and sanitizer, in place of the config's",
         .count = &options.runs},
        {"--only", "NAME", "run only this target, or TARGET.SANITIZER; may be repeated", .list = &only},
        {"--seed", "N", "the same for all shards (default: the number of the night)", .count = &options.seed},
        {"--jobs", "N", "runs at a time (default: one for each processor)", .count = &options.processes},
        {"--json", NULL, "print one JSON object, and all else to stderr", .flag = &json},
        {0},
    };
    const struct usage usage = {
        "nightly [OPTIONS] | nightly merge [SHARD-FOLDER...] [OPTIONS]",
        "Replays the known cases, searches, minimizes the corpus and writes reports. Exits 1 only for a new\n"
        "finding. If it is killed, the same command resumes. A config to start from:\n\n"
        "  time: 30m\n  targets:\n    - name: cache\n      run: tests/test_cache.py:test_two_writers\n"
        "      focus: cache",
        table};
    struct operands operands;
    struct error error;
    int status;
    if (options_parse(&usage, argc, argv, &operands, &status)) {
        struct night_result result = {0};
        options.only = only.items;
        options.only_count = only.count;
        night.out = json ? stderr : stdout;
        bool works = check_arguments(&operands, shard, &options, &error) &&
                     config_read(&config, path, &error) &&
                     (operands.count ? merge_shards(&night, &operands, &result, &error)
                                     : check_jobs(&config, &options, &error) &&
                                           run_shard(&night, &options, !shard, &result, &error));
        status = works ? conclude(&night, &result, json) : usage_error("%s", error.text);
        schema_free(&night_result_schema, &result);
        words_free(&night.warnings);
    }
    config_free(&config);
    VEC_FREE(&only);
    return status;
}
