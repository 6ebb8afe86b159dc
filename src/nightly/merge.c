#include "nightly/lines.h"
#include "nightly/merging.h"

#include "finding/cause.h"
#include "util/files.h"
#include "util/random.h"
#include "util/text.h"

#include <math.h>
#include <string.h>
#include <unistd.h>

static void join_levers(struct campaign_record *joined, const struct campaign_record *other) {
    VEC_EACH (use, &other->levers) {
        if (!campaign_record_lever(joined, use->name))
            VEC_PUSH(&joined->levers, (struct lever_use){xstrdup(use->name)});
        struct lever_use *own = campaign_record_lever(joined, use->name);
        own->chances = own->chances > use->chances ? own->chances : use->chances;
        own->fired += use->fired;
    }
}

// Adds the shard's searches to one campaign for the whole job. Its curve is the longest search's.
static void join_campaigns(struct campaign_record *joined, struct job_result *result,
                           const struct shard *shard) {
    struct report found = {0};
    struct error absent;
    char *folder = text_format("%s/%s/search", shard->folder, result->name);
    report_load(&found, folder, &absent);
    VEC_EACH (campaign, &found.campaigns) {
        join_levers(joined, campaign);
        words_extend(&result->notes, &campaign->notes);
        tested_join(&result->tested, &campaign->tested);
        if (campaign->seconds > joined->seconds) {
            joined->seconds = campaign->seconds;
            joined->coverage.count = 0;
            VEC_EACH (sample, &campaign->coverage)
                VEC_PUSH(&joined->coverage, *sample);
        }
    }
    report_free(&found);
    free(folder);
}

// Shards mostly say the same, but for their counts.
static void drop_repeated_notes(struct words *notes, const struct campaign_record *joined) {
    struct words distinct = {0};
    struct counter said = {0};
    VEC_EACH (note, notes) {
        bool holds = !counter_add(&said, hash_text(*note + strspn(*note, "0123456789")));
        VEC_EACH (lever, &joined->levers) { // It may have fired on another shard.
            char *idle = text_format("The %s lever never", lever->name);
            holds &= !(text_starts_with(*note, idle) && lever->fired);
            free(idle);
        }
        if (holds)
            words_add(&distinct, *note);
    }
    counter_free(&said);
    words_free(notes);
    *notes = distinct;
}

static bool has_run(const struct merge *merge, const struct job *job) {
    VEC_EACH (shard, &merge->shards)
        if (shard_job(&shard->progress, job->name))
            return true;
    return false;
}

static bool merge_job(struct merge *merge, const struct job *job, struct night_result *night,
                      struct error *error) {
    struct job_result result = {xstrdup(job->name)};
    struct campaign_record campaign = {.target.label = xstrdup(job->name),
                                       .seed = merge->shards.items[0].progress.seed,
                                       .folder = store_cases(merge->night, job)};
    VEC_EACH (shard, &merge->shards) {
        const struct job_progress *progress = shard_job(&shard->progress, job->name);
        if (!progress)
            continue;
        result.runs += progress->runs;
        result.seconds = fmax(result.seconds, progress->seconds);
        if (progress->error && !result.error) {
            result.error = xstrdup(progress->error);
            VEC_PUSH(&merge->report.warnings, text_format("%s could not run: %s", job->name, result.error));
        }
        join_campaigns(&campaign, &result, shard);
    }
    bool works = merge->is_preview || merge_corpus(merge, job, &result, error);
    drop_repeated_notes(&result.notes, &campaign);
    campaign.runs = result.runs;
    words_extend(&campaign.notes, &result.notes);
    schema_copy(&tested_schema, &campaign.tested, &result.tested);
    for (size_t i = 0; i < merge->report.findings.count; i++)
        if (merge->finding_jobs.items[i] == job && merge->report.findings.items[i]->status != STATUS_FIXED)
            words_add(&campaign.findings, path_name(merge->report.findings.items[i]->folder));
    VEC_PUSH(&merge->report.campaigns, campaign);
    VEC_PUSH(&night->jobs, result);
    return works;
}

static struct listed_finding *listed_as(struct night_result *result, const struct finding *finding) {
    VEC_EACH (listed, &result->findings)
        if (same_cause(listed->source, finding))
            return listed;
    VEC_PUSH(&result->findings,
             (struct listed_finding){.status = finding->status,
                                     .kind = {finding->kind.id, xstrdup(finding->kind.name)},
                                     .signature = xstrdup(finding->signature),
                                     .identity = xstrdup(finding->cause.identity),
                                     .source = finding,
                                     .reason = xstrdup(finding->reason),
                                     .folder = xstrdup(finding->folder),
                                     .faults = finding->faults,
                                     .replays = finding->replays});
    return &result->findings.items[result->findings.count - 1];
}

static void list_findings(const struct merge *merge, struct night_result *result) {
    for (enum status status = STATUS_NEW; status < STATUS_COUNT; status++)
        for (size_t i = 0; i < merge->report.findings.count; i++)
            if (merge->report.findings.items[i]->status == status)
                words_add(&listed_as(result, merge->report.findings.items[i])->jobs,
                          merge->finding_jobs.items[i]->name);
}

// Those that hid nothing. Only a whole night can tell.
static void list_idle_suppressions(const struct merge *merge, struct night_result *result) {
    const struct config *config = merge->night->config;
    VEC_EACH (suppression, &config->suppressions) {
        bool is_used = !result->complete || result->jobs.count < config->jobs.count;
        VEC_EACH (finding, &merge->report.findings)
            is_used |= (*finding)->status == STATUS_SUPPRESSED &&
                       config_suppression(config, (*finding)->signature) == suppression;
        if (!is_used)
            VEC_PUSH(&result->idle_suppressions, (long)suppression->of[KEY_SIGNATURE].line);
    }
}

static bool write_reports(struct merge *merge, const struct night_result *result, struct error *error) {
    static const char *const names[] = {[REPORT_HTML] = "index.html",
                                        [REPORT_SARIF] = "jostle.sarif",
                                        [REPORT_JUNIT] = "junit.xml",
                                        [REPORT_MARKDOWN] = "summary.md"};
    words_extend(&merge->report.warnings, &result->warnings);
    merge->report.lines = result->lines;
    char *folder = text_format("%s/report", merge->night->folder), *lcov = lines_lcov(&merge->lines),
         *lcov_path = text_format("%s/coverage.lcov", folder),
         *result_path = text_format("%s/nightly.json", folder);
    bool works = folder_make(folder, error) && file_write(lcov_path, lcov, strlen(lcov), error) &&
                 schema_write_file(&night_result_schema, result, result_path, RESULT_FORMAT, error);
    for (size_t format = 0; works && format < COUNT_OF(names); format++) {
        char *path = text_format("%s/%s", folder, names[format]);
        works = report_write(&merge->report, (enum report_format)format, path, error);
        free(path);
    }
    free(folder);
    free(lcov);
    free(lcov_path);
    free(result_path);
    return works;
}

static bool merge_all(struct merge *merge, struct night_state *state, struct night_result *result,
                      struct error *error) {
    struct words ids = {0};
    bool works = merge_findings(merge, error);
    VEC_EACH (job, &merge->night->config->jobs)
        works = works && (!has_run(merge, job) || merge_job(merge, job, result, error));
    VEC_EACH (shard, &merge->shards)
        words_add(&ids, shard->progress.id);
    list_findings(merge, result);
    list_idle_suppressions(merge, result);
    result->lines = lines_count(&merge->lines);
    words_extend(&result->warnings, &merge->night->warnings);
    // Closing the night comes last: until then, tonight's findings stay new.
    works = works && (merge->is_preview || write_reports(merge, result, error)) &&
            (!result->complete || state_close_night(merge->night, state, &ids, error));
    words_free(&ids);
    return works;
}

bool night_merge(struct night *night, char *const *paths, size_t count, bool is_preview,
                 struct night_result *result, struct error *error) {
    *result = (struct night_result){.merged = !is_preview};
    int lock = store_lock(night, KEPT_LOCK, error);
    if (lock < 0)
        return false;
    struct merge merge = {.night = night, .is_preview = is_preview};
    struct night_state state;
    bool works = state_read(night, &state, error) &&
                 merge_gather(&merge, paths, count, &state, &result->complete, error) &&
                 merge_all(&merge, &state, result, error);
    close(lock);
    VEC_EACH (shard, &merge.shards) {
        free(shard->folder);
        schema_free(&shard_progress_schema, &shard->progress);
    }
    VEC_FREE(&merge.shards);
    VEC_FREE(&merge.finding_jobs);
    report_free(&merge.report);
    lines_free(&merge.lines);
    schema_free(&night_state_schema, &state);
    return works;
}
