#include "nightly/lines.h"
#include "nightly/merging.h"

#include "util/files.h"
#include "util/text.h"

#include <math.h>
#include <string.h>
#include <unistd.h>

static json_int_t count_in(const json_t *object, const char *key) {
    return json_get_integer(object, key, 0) &
           ((INT64_C(1) << 48) - 1); // so that damage cannot overflow a sum
}

static void join_levers(json_t *levers, const json_t *others) {
    const char *name;
    const json_t *other;
    json_object_foreach ((json_t *)others, name, other) {
        const json_t *own = json_object_get(levers, name);
        json_int_t chances = count_in(own, "chances"), theirs = count_in(other, "chances");
        json_object_set_new(levers, name,
                            json_pack("{sI sI}", "chances", chances > theirs ? chances : theirs, "fired",
                                      count_in(own, "fired") + count_in(other, "fired")));
    }
}

// Adds the shard's searches to one campaign for the whole job. Its curve is the longest search's.
static void join_campaigns(json_t *joined, json_t *notes, const struct shard *shard, const struct job *job) {
    struct report found = {0};
    struct error absent;
    char *folder = text_format("%s/%s/search", shard->folder, job->name);
    report_load(&found, folder, &absent);
    VEC_EACH (campaign, &found.campaigns) {
        double seconds = json_get_number(campaign->json, "seconds", 0);
        join_levers(json_object_get(joined, "levers"), json_object_get(campaign->json, "levers"));
        json_array_extend(notes, json_object_get(campaign->json, "notes"));
        if (seconds > json_get_number(joined, "seconds", 0)) {
            json_object_set_new(joined, "seconds", json_real(seconds));
            json_object_set(joined, "coverage", json_object_get(campaign->json, "coverage"));
        }
    }
    report_free(&found);
    free(folder);
}

// A new array. Shards mostly say the same, but for their counts.
static json_t *distinct_notes(const json_t *notes, const json_t *levers) {
    json_t *distinct = json_array(), *said = json_object(), *note, *lever;
    const char *name;
    size_t index;
    json_array_foreach (notes, index, note) {
        const char *text = json_is_string(note) ? json_string_value(note) : "";
        bool holds = *text && !json_object_get(said, text += strspn(text, "0123456789"));
        json_object_foreach ((json_t *)levers, name, lever) { // It may have fired on another shard.
            char *idle = text_format("The %s lever never", name);
            holds &= !(text_starts_with(text, idle) && count_in(lever, "fired"));
            free(idle);
        }
        if (holds)
            json_array_append(distinct, note);
        json_object_set_new(said, text, json_true());
    }
    json_decref(said);
    return distinct;
}

static json_t *cases_of(const struct merge *merge, const struct job *job) {
    json_t *names = json_array();
    VEC_EACH (finding, &merge->report.findings)
        if (text_equals(json_get_text(finding->json, "job", NULL), job->name) &&
            !text_equals(json_get_text(finding->json, "status", NULL), "fixed"))
            json_array_append_new(names, json_text(path_name(finding->path)));
    return names;
}

static bool merge_job(struct merge *merge, const struct job *job, json_t *summaries, struct error *error) {
    json_t *campaign =
        json_pack("{s{ss} s{} so sI}", "target", "label", job->name, "levers", "findings",
                  cases_of(merge, job), "seed", json_get_integer(merge->shards.items[0].progress, "seed", 0));
    json_t *summary = json_pack("{ss}", "name", job->name), *notes = json_array();
    json_int_t runs = 0;
    double seconds = 0;
    bool has_run = false;
    VEC_EACH (shard, &merge->shards) {
        const json_t *record = shard_record(shard, job);
        const char *problem = json_get_text(record, "error", NULL);
        has_run |= record != NULL;
        runs += count_in(record, "runs");
        seconds = fmax(seconds, json_get_number(record, "seconds", 0));
        if (problem && !json_object_get(summary, "error")) {
            json_object_set_new(summary, "error", json_text(problem));
            VEC_PUSH(&merge->report.warnings, text_format("%s could not run: %s", job->name, problem));
        }
        join_campaigns(campaign, notes, shard, job);
    }
    bool works = !has_run || merge->is_preview || merge_corpus(merge, job, summary, notes, error);
    json_object_set_new(campaign, "runs", json_integer(runs));
    json_object_set_new(campaign, "notes", distinct_notes(notes, json_object_get(campaign, "levers")));
    json_object_update_new(summary, json_pack("{sI sf sO}", "runs", runs, "seconds", seconds, "notes",
                                              json_object_get(campaign, "notes")));
    char *folder = store_cases(merge->night, job);
    if (has_run) {
        report_add_campaign(&merge->report, campaign, folder);
        json_array_append(summaries, summary);
    }
    free(folder);
    json_decref(campaign);
    json_decref(summary);
    json_decref(notes);
    return works;
}

// A new array, with one item for each signature.
static json_t *list_findings(const struct merge *merge) {
    static const char *const statuses[] = {"new", "known", "suppressed", "fixed"};
    json_t *list = json_array(), *listed = json_object();
    for (size_t i = 0; i < COUNT_OF(statuses); i++)
        VEC_EACH (finding, &merge->report.findings) {
            const json_t *saved = finding->json;
            const char *signature = json_get_text(saved, "signature", "");
            if (!text_equals(json_get_text(saved, "status", NULL), statuses[i]))
                continue;
            if (!json_object_get(listed, signature)) {
                json_t *item = json_pack("{ss sO? ss sO? so s[] sO? sO?}", "status", statuses[i], "kind",
                                         json_object_get(saved, "kind"), "signature", signature, "reason",
                                         json_object_get(saved, "reason"), "case", json_text(finding->path),
                                         "jobs", "faults", json_object_get(saved, "faults"), "replays",
                                         json_object_get(saved, "replays"));
                json_object_set(listed, signature, item);
                json_array_append_new(list, item);
            }
            json_array_append(json_object_get(json_object_get(listed, signature), "jobs"),
                              json_object_get(saved, "job"));
        }
    json_decref(listed);
    return list;
}

// A new array of the lines of the config that hid nothing. Only a whole night can tell.
static json_t *idle_suppressions(const struct merge *merge, bool is_whole) {
    const struct config *config = merge->night->config;
    json_t *lines = json_array();
    VEC_EACH (suppression, &config->suppressions) {
        bool is_used = !is_whole;
        VEC_EACH (finding, &merge->report.findings)
            is_used |=
                text_equals(json_get_text(finding->json, "status", NULL), "suppressed") &&
                config_suppression(config, json_get_text(finding->json, "signature", "")) == suppression;
        if (!is_used)
            json_array_append_new(lines, json_integer((json_int_t)suppression->of[KEY_SIGNATURE].line));
    }
    return lines;
}

static bool write_reports(struct merge *merge, const json_t *result, struct error *error) {
    static const char *const names[] = {[REPORT_HTML] = "index.html",
                                        [REPORT_SARIF] = "jostle.sarif",
                                        [REPORT_JUNIT] = "junit.xml",
                                        [REPORT_MARKDOWN] = "summary.md"};
    const json_t *warning;
    size_t index;
    json_array_foreach (merge->night->warnings, index, warning)
        VEC_PUSH(&merge->report.warnings, xstrdup(json_string_value(warning)));
    merge->report.lines = json_object_get(result, "lines");
    char *folder = text_format("%s/report", merge->night->folder), *lcov = lines_lcov(merge->lines),
         *lcov_path = text_format("%s/coverage.lcov", folder),
         *result_path = text_format("%s/nightly.json", folder);
    bool works = folder_make(folder, error) && file_write(lcov_path, lcov, strlen(lcov), error) &&
                 json_write(result_path, result, error);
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

static json_t *merge_all(struct merge *merge, json_t *state, bool is_complete, struct error *error) {
    json_t *jobs = json_array(), *ids = json_array();
    bool works = merge_findings(merge, error);
    VEC_EACH (job, &merge->night->config->jobs)
        works = works && merge_job(merge, job, jobs, error);
    VEC_EACH (shard, &merge->shards)
        json_array_append_new(ids, json_string(shard_id(shard)));
    json_t *result = json_pack(
        "{si sb sb so so so so sO}", "format", RESULT_FORMAT, "merged", !merge->is_preview, "complete",
        is_complete, "findings", list_findings(merge), "jobs", jobs, "lines", lines_summary(merge->lines),
        "idle_suppressions",
        idle_suppressions(merge, is_complete && json_array_size(jobs) == merge->night->config->jobs.count),
        "warnings", merge->night->warnings);
    // Closing the night comes last: until then, tonight's findings stay new.
    works = works && (merge->is_preview || write_reports(merge, result, error)) &&
            (!is_complete || state_close_night(merge->night, state, ids, error));
    json_decref(ids);
    if (!works)
        json_decref(result);
    return works ? result : NULL;
}

json_t *night_merge(struct night *night, char *const *paths, size_t count, bool is_preview,
                    struct error *error) {
    int lock = store_lock(night, KEPT_LOCK, error);
    if (lock < 0)
        return NULL;
    struct merge merge = {.night = night, .is_preview = is_preview, .lines = json_object()};
    json_t *state = state_read(night, error), *result = NULL;
    bool is_complete;
    if (state && merge_gather(&merge, paths, count, state, &is_complete, error))
        result = merge_all(&merge, state, is_complete, error);
    close(lock);
    VEC_EACH (shard, &merge.shards) {
        free(shard->folder);
        json_decref(shard->progress);
    }
    VEC_FREE(&merge.shards);
    report_free(&merge.report);
    json_decref(merge.lines);
    json_decref(state);
    return result;
}
