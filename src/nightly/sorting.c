// New, known, suppressed or fixed. A kept case records the shard that first found it and the one that cleared
// it, and what tonight's own shards wrote there is ignored. So a merge that is killed or repeated cannot turn
// a new finding into a known one.
#include "nightly/inputs.h"
#include "nightly/merging.h"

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

static struct sighting *find(const struct sightings *list, const struct job *job, const char *signature) {
    VEC_EACH (each, list)
        if ((!job || each->job == job) && text_equals(case_signature(&each->saved), signature))
            return each;
    return NULL;
}

static double replay_rate(const struct saved_case *saved) {
    const json_t *replays = json_object_get(saved->json, "replays");
    return json_get_number(replays, "failed", 0) / (json_get_number(replays, "tried", 0) + 1e-9);
}

static bool is_better(const struct saved_case *saved, const struct saved_case *other) {
    double lead = replay_rate(saved) - replay_rate(other);
    return lead > 0.01 || (lead > -0.01 && plan_size(&saved->plan) < plan_size(&other->plan));
}

// Keeps the best case of each signature. Frees `folder`.
static void collect(struct merge *merge, struct sightings *list, char *folder, const struct job *job,
                    const struct shard *shard) {
    struct saved_cases cases = {0};
    cases_read(merge->night, folder, &cases);
    VEC_EACH (saved, &cases) {
        struct sighting sighting = {*saved, job, shard}, *held = find(list, job, case_signature(saved));
        if (!held) {
            VEC_PUSH(list, sighting);
        } else if (is_better(saved, &held->saved)) {
            case_free(&held->saved);
            *held = sighting;
        } else {
            case_free(saved);
        }
    }
    VEC_FREE(&cases);
    free(folder);
}

static bool is_of_tonight(const struct merge *merge, const struct saved_case *kept, const char *event) {
    VEC_EACH (shard, &merge->shards)
        if (text_equals(case_history(kept, event), shard_id(shard)))
            return true;
    return false;
}

static bool was_cleared(const struct merge *merge, const struct saved_case *kept) {
    return case_history(kept, "cleared_by") && !is_of_tonight(merge, kept, "cleared_by");
}

// A case by which the signature was known before tonight. A rare failure that a search merely missed stays
// known; only one that was shown to be fixed is new when it returns.
static const struct saved_case *known_by(const struct sorter *sorter, const char *signature) {
    VEC_EACH (kept, &sorter->kept) {
        const struct saved_case *saved = &kept->saved;
        if (text_equals(case_signature(saved), signature) &&
            !is_of_tonight(sorter->merge, saved, "found_by") &&
            !(was_cleared(sorter->merge, saved) && text_equals(case_history(saved, "verdict"), RECHECK_SAFE)))
            return saved;
    }
    return NULL;
}

static void add_to_report(struct merge *merge, const struct sighting *sighting, const char *path,
                          const char *status, const char *reason) {
    const struct settings_block *suppression =
        config_suppression(merge->night->config, case_signature(&sighting->saved));
    if (suppression && !text_equals(status, "fixed")) {
        status = "suppressed";
        reason = setting_text(suppression, KEY_REASON);
    }
    json_t *finding = json_copy(sighting->saved.json);
    json_object_set_new(finding, "status", json_string(status));
    json_object_set_new(finding, "reason", json_text(reason));
    json_object_set_new(finding, "job", json_string(sighting->job->name));
    report_add_finding(&merge->report, finding, path);
    json_decref(finding);
}

static json_t *today(void) {
    char date[32];
    time_t now = time(NULL);
    strftime(date, sizeof date, "%Y-%m-%d", gmtime(&now));
    return json_string(date);
}

static char *keep(struct merge *merge, const struct sighting *seen, struct error *error) {
    char *out = store_cases(merge->night, seen->job),
         *first = text_format("%s/original.tape", seen->saved.folder);
    struct plan original = {0};
    struct error optional;
    char *path = case_save(out, seen->saved.json, &seen->saved.target, &seen->saved.plan,
                           plan_read(&original, first, &optional) ? &original : &seen->saved.plan, error);
    char *input = text_format("%s/" CASE_INPUT, seen->saved.folder);
    if (path && json_object_get(seen->saved.json, "harness") &&
        !input_copy(input, path, CASE_INPUT, &optional))
        night_warn(merge->night, "%s, so %s cannot be replayed", optional.text, path);
    free(input);
    plan_free(&original);
    free(first);
    free(out);
    return path;
}

static bool sort_failing(struct sorter *sorter, const struct sighting *seen, struct error *error) {
    struct merge *merge = sorter->merge;
    const char *signature = case_signature(&seen->saved);
    const struct saved_case *known = known_by(sorter, signature);
    const struct sighting *earlier = find(&sorter->kept, NULL, signature);
    const char *since = known ? case_history(known, "since") : NULL;
    bool has_returned = !known && earlier &&
                        (was_cleared(merge, &earlier->saved) || case_history(&earlier->saved, "returned"));
    json_t *history =
        known ? json_pack("{ss* ss*}", "found_by", case_history(known, "found_by"), "since", since)
              : json_pack("{ss so so*}", "found_by", shard_id(seen->shard), "since", today(), "returned",
                          has_returned ? today() : NULL);
    json_object_set_new(seen->saved.json, "nightly", history);
    char *path = merge->is_preview ? xstrdup(seen->saved.folder) : keep(merge, seen, error);
    char *reason =
        since ? text_format("since %s", since) : xstrdup(has_returned ? "it had been fixed" : NULL);
    bool is_kept = path;
    if (is_kept)
        add_to_report(merge, seen, path, known ? "known" : "new", reason);
    free(reason);
    free(path);
    return is_kept;
}

// A kept case that did not fail in its job tonight.
static bool sort_quiet(struct sorter *sorter, const struct sighting *kept, struct error *error) {
    struct merge *merge = sorter->merge;
    const struct saved_case *saved = &kept->saved;
    const char *signature = case_signature(saved), *verdict = NULL, *checker = NULL;
    if (was_cleared(merge, saved))
        return true;
    VEC_EACH (shard, &merge->shards) {
        const char *said =
            json_get_text(json_object_get(shard_record(shard, kept->job), "rechecked"), signature, "");
        if (text_equals(said, RECHECK_SAFE) || text_equals(said, RECHECK_UNPROVEN)) {
            verdict = said;
            checker = shard_id(shard);
        }
    }
    if (!verdict) {
        if (!merge->is_preview && !find(&sorter->tonight, NULL, signature))
            add_to_report(merge, kept, saved->folder, known_by(sorter, signature) ? "known" : "new",
                          "it was not replayed tonight");
        return true;
    }
    if (!find(&sorter->tonight, NULL, signature))
        add_to_report(merge, kept, saved->folder, "fixed",
                      json_object_get(saved->json, "harness") ? "its input no longer fails this way"
                      : text_equals(verdict, RECHECK_SAFE)
                          ? "its window was searched, and nothing failed"
                          : "it no longer fails this way, but its window was not shown to be safe");
    json_object_set_new(saved->json, "nightly",
                        json_pack("{ss* ss* ss ss}", "found_by", case_history(saved, "found_by"), "since",
                                  case_history(saved, "since"), "cleared_by", checker, "verdict", verdict));
    return merge->is_preview || case_update(saved, error);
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
        if (!find(&sorter.tonight, kept->job, case_signature(&kept->saved)))
            works = works && sort_quiet(&sorter, kept, error);
    free_sightings(&sorter.kept);
    free_sightings(&sorter.tonight);
    return works;
}
