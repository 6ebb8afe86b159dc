// New, known, suppressed or fixed. A kept case records the shard that first found it and the one that cleared
// it, and what tonight's own shards wrote there is ignored. So a merge that is killed or repeated cannot turn
// a new finding into a known one.
#include "nightly/inputs.h"
#include "nightly/merging.h"

#include "finding/cause.h"
#include "util/files.h"
#include "util/text.h"

#include <time.h>

struct sighting {
    struct saved_case saved;
    const struct job *job;
    const struct shard *shard; // NULL for a kept case
};

struct sightings {
    struct sighting *items;
    size_t count, capacity;
};

struct sorter {
    struct merge *merge;
    struct sightings kept, tonight;
};

static struct sighting *find(const struct sightings *list, const struct job *job,
                             const struct finding *finding) {
    VEC_EACH (each, list)
        if ((!job || each->job == job) && same_cause(each->saved.finding, finding))
            return each;
    return NULL;
}

static bool is_better(const struct saved_case *saved, const struct saved_case *other) {
    double lead = finding_replay_rate(saved->finding) - finding_replay_rate(other->finding);
    return lead > 0.01 || (lead > -0.01 && plan_size(&saved->plan) < plan_size(&other->plan));
}

// Keeps the best case of each cause. Frees `folder`.
static void collect(struct merge *merge, struct sightings *list, char *folder, const struct job *job,
                    const struct shard *shard) {
    struct saved_cases cases = {0};
    cases_read(merge->night, folder, &cases);
    VEC_EACH (saved, &cases) {
        struct sighting sighting = {*saved, job, shard}, *held = find(list, job, saved->finding);
        if (!held) {
            VEC_PUSH(list, sighting);
        } else if (is_better(saved, &held->saved)) {
            cause_add_form(saved->finding, held->saved.finding);
            case_free(&held->saved);
            *held = sighting;
        } else {
            cause_add_form(held->saved.finding, saved->finding);
            case_free(saved);
        }
    }
    VEC_FREE(&cases);
    free(folder);
}

static bool is_of_tonight(const struct merge *merge, const char *shard_id) {
    VEC_EACH (shard, &merge->shards)
        if (text_equals(shard_id, shard->progress.id))
            return true;
    return false;
}

static bool was_cleared(const struct merge *merge, const struct history *history) {
    return history->cleared_by && !is_of_tonight(merge, history->cleared_by);
}

// The history of a case by which the bug was known before tonight. A rare failure that a search merely
// missed stays known; only one that was shown to be fixed is new when it returns.
static const struct history *known_by(const struct sorter *sorter, const struct finding *finding) {
    VEC_EACH (kept, &sorter->kept) {
        const struct history *history = &kept->saved.finding->history;
        if (same_cause(kept->saved.finding, finding) && !is_of_tonight(sorter->merge, history->found_by) &&
            !(was_cleared(sorter->merge, history) && history->verdict == RECHECK_SAFE))
            return history;
    }
    return NULL;
}

static void add_to_report(struct merge *merge, const struct sighting *sighting, enum status status,
                          const char *reason) {
    struct finding *finding = finding_copy(sighting->saved.finding);
    const struct settings_block *suppression = config_suppression(merge->night->config, finding->signature);
    bool is_suppressed = suppression && status != STATUS_FIXED;
    finding->status = is_suppressed ? STATUS_SUPPRESSED : status;
    free(finding->reason);
    finding->reason = xstrdup(is_suppressed ? setting_text(suppression, KEY_REASON) : reason);
    VEC_PUSH(&merge->report.findings, finding);
    VEC_PUSH(&merge->finding_jobs, sighting->job);
}

static char *today(void) {
    char date[32];
    time_t now = time(NULL);
    strftime(date, sizeof date, "%Y-%m-%d", gmtime(&now));
    return xstrdup(date);
}

static bool keep(struct merge *merge, const struct sighting *seen, struct error *error) {
    struct finding *finding = seen->saved.finding;
    char *out = store_cases(merge->night, seen->job),
         *first = text_format("%s/original.tape", finding->folder),
         *input = text_format("%s/" CASE_INPUT, finding->folder);
    struct plan original = {0};
    struct error optional;
    bool is_kept = case_save(out, finding, &seen->saved.target, &seen->saved.plan,
                             plan_read(&original, first, &optional) ? &original : &seen->saved.plan, error);
    if (is_kept && finding->is_harness && !input_copy(input, finding->folder, CASE_INPUT, &optional))
        night_warn(merge->night, "%s, so %s cannot be replayed", optional.text, finding->folder);
    plan_free(&original);
    free(input);
    free(first);
    free(out);
    return is_kept;
}

// Takes the new history's texts.
static void set_history(struct finding *finding, struct history history) {
    schema_free(&history_schema, &finding->history);
    finding->history = history;
}

static bool is_kept_tonight(const struct sorter *sorter, const struct sighting *seen, const char *folder) {
    for (const struct sighting *each = sorter->tonight.items; each < seen; each++)
        if (each->job == seen->job && text_equals(path_name(each->saved.finding->folder), path_name(folder)))
            return true;
    return false;
}

static bool sort_failing(struct sorter *sorter, const struct sighting *seen, struct error *error) {
    struct merge *merge = sorter->merge;
    struct finding *finding = seen->saved.finding;
    const struct history *known = known_by(sorter, finding);
    const struct sighting *earlier = find(&sorter->kept, NULL, finding);
    bool has_returned =
        !known && earlier &&
        (was_cleared(merge, &earlier->saved.finding->history) || earlier->saved.finding->history.returned);
    set_history(finding,
                (struct history){.found_by = xstrdup(known ? known->found_by : seen->shard->progress.id),
                                 .since = known ? xstrdup(known->since) : today(),
                                 .returned = has_returned ? today() : NULL});
    const struct sighting *replaced = find(&sorter->kept, seen->job, finding);
    if (replaced)
        cause_add_form(finding, replaced->saved.finding);
    if (!merge->is_preview && !keep(merge, seen, error))
        return false;
    // The same bug under another signature.
    if (!merge->is_preview && replaced &&
        !text_equals(path_name(replaced->saved.finding->folder), path_name(finding->folder)) &&
        !is_kept_tonight(sorter, seen, replaced->saved.finding->folder))
        path_remove(replaced->saved.finding->folder);
    char *reason = known && known->since ? text_format("since %s", known->since)
                                         : xstrdup(has_returned ? "it had been fixed" : NULL);
    add_to_report(merge, seen, known ? STATUS_KNOWN : STATUS_NEW, reason);
    free(reason);
    return true;
}

// A kept case that did not fail in its job tonight.
static bool sort_quiet(struct sorter *sorter, const struct sighting *kept, struct error *error) {
    struct merge *merge = sorter->merge;
    struct finding *finding = kept->saved.finding;
    bool failed_elsewhere = find(&sorter->tonight, NULL, finding);
    enum recheck verdict = RECHECK_NONE;
    const char *checker = NULL;
    if (was_cleared(merge, &finding->history))
        return true;
    VEC_EACH (shard, &merge->shards) {
        enum recheck said = job_rechecked(shard_job(&shard->progress, kept->job->name), finding);
        if (said == RECHECK_SAFE || said == RECHECK_UNPROVEN) {
            verdict = said;
            checker = shard->progress.id;
        }
    }
    if (!verdict) {
        if (!merge->is_preview && !failed_elsewhere)
            add_to_report(merge, kept, known_by(sorter, finding) ? STATUS_KNOWN : STATUS_NEW,
                          "it was not replayed tonight");
        return true;
    }
    if (!failed_elsewhere)
        add_to_report(merge, kept, STATUS_FIXED,
                      finding->is_harness ? "its input no longer fails this way"
                      : verdict == RECHECK_SAFE
                          ? "its window was searched, and nothing failed"
                          : "it no longer fails this way, but its window was not shown to be safe");
    set_history(finding, (struct history){.found_by = xstrdup(finding->history.found_by),
                                          .since = xstrdup(finding->history.since),
                                          .cleared_by = xstrdup(checker),
                                          .verdict = verdict});
    return merge->is_preview || case_update(&kept->saved, error);
}

static void free_sightings(struct sightings *list) {
    VEC_EACH (each, list)
        case_free(&each->saved);
    VEC_FREE(list);
}

bool merge_findings(struct merge *merge, struct error *error) {
    struct sorter sorter = {merge};
    VEC_EACH (job, &merge->night->config->jobs) {
        collect(merge, &sorter.kept, store_cases(merge->night, job), job, NULL);
        VEC_EACH (shard, &merge->shards)
            collect(merge, &sorter.tonight, text_format("%s/%s", shard->folder, job->name), job, shard);
    }
    bool works = true;
    VEC_EACH (seen, &sorter.tonight)
        works = works && sort_failing(&sorter, seen, error);
    VEC_EACH (kept, &sorter.kept)
        if (!find(&sorter.tonight, kept->job, kept->saved.finding))
            works = works && sort_quiet(&sorter, kept, error);
    free_sightings(&sorter.kept);
    free_sightings(&sorter.tonight);
    return works;
}
