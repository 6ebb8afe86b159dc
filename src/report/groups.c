#include "report/formats.h"

#include "report/wording.h"
#include "util/json.h"
#include "util/text.h"

static const char *const status_names[] = {
    [STATUS_NEW] = "new",
    [STATUS_KNOWN] = "known",
    [STATUS_SUPPRESSED] = "suppressed",
    [STATUS_FIXED] = "fixed",
};

static enum status status_of(const json_t *finding) {
    for (size_t status = 0; status < COUNT_OF(status_names); status++)
        if (text_equals(json_get_text(finding, "status", NULL), status_names[status]))
            return (enum status)status;
    return STATUS_NONE;
}

static double replay_rate(const json_t *finding) {
    const json_t *replays = json_object_get(finding, "replays");
    double tried = json_get_number(replays, "tried", 0);
    return tried > 0 ? json_get_number(replays, "failed", 0) / tried : 0;
}

#define ORDER(first, second) (((first) > (second)) - ((first) < (second)))

static int compare_cases(const void *first_slot, const void *second_slot) {
    const struct report_item *first = *(const struct report_item *const *)first_slot;
    const struct report_item *second = *(const struct report_item *const *)second_slot;
    int order = ORDER(status_of(first->json), status_of(second->json));
    if (!order)
        order = ORDER(replay_rate(second->json), replay_rate(first->json));
    if (!order)
        order = ORDER(json_array_size(json_object_get(first->json, "choices")),
                      json_array_size(json_object_get(second->json, "choices")));
    return order ? order : ORDER(first, second);
}

static int compare_groups(const void *first_group, const void *second_group) {
    const struct group *first = first_group, *second = second_group;
    const struct report_item *first_case = first->cases.items[0], *second_case = second->cases.items[0];
    int order = ORDER(first->status, second->status);
    if (!order)
        order = ORDER(replay_rate(second_case->json) > 0, replay_rate(first_case->json) > 0);
    if (!order)
        order = ORDER(second->cases.count, first->cases.count);
    return order ? order : ORDER(first_case, second_case);
}

void groups_make(const struct report *report, struct groups *groups) {
    *groups = (struct groups){0};
    json_t *group_of = json_object();
    VEC_EACH (finding, &report->findings) {
        const char *signature = json_get_text(finding->json, "signature", "failure");
        size_t at = (size_t)json_get_integer(group_of, signature, (json_int_t)groups->count);
        if (at >= groups->count) {
            at = groups->count;
            json_object_set_new(group_of, signature, json_integer((json_int_t)at));
            VEC_PUSH(groups, (struct group){.signature = signature});
        }
        VEC_PUSH(&groups->items[at].cases, finding);
    }
    json_decref(group_of);
    VEC_EACH (group, groups) {
        qsort((void *)group->cases.items, group->cases.count, sizeof *group->cases.items, compare_cases);
        group->kind = json_get_text(group->cases.items[0]->json, "kind", "failure");
        group->status = status_of(group->cases.items[0]->json);
    }
    if (groups->count)
        qsort(groups->items, groups->count, sizeof *groups->items, compare_groups);
}

void groups_free(struct groups *groups) {
    VEC_EACH (group, groups)
        VEC_FREE(&group->cases);
    VEC_FREE(groups);
}

const char *target_label(const json_t *stored) {
    const json_t *target = json_object_get(stored, "target");
    const char *label = json_get_text(target, "label", json_get_text(target, "path", ""));
    return *label ? label : "unknown target";
}

char *findings_tally(const struct groups *groups) {
    if (!groups->count)
        return xstrdup("No findings");
    size_t counts[COUNT_OF(status_names)] = {0};
    VEC_EACH (group, groups)
        counts[group->status]++;
    char *tally = xstrdup(count_text((json_int_t)groups->count, "finding").text);
    const char *separator = " (";
    for (size_t status = 0; status < COUNT_OF(status_names); status++)
        if (counts[status] && status != STATUS_NONE) {
            text_append(&tally, "%s%zu %s", separator, counts[status], status_names[status]);
            separator = ", ";
        }
    if (counts[STATUS_NONE] != groups->count)
        text_append(&tally, ")");
    return tally;
}

char *campaigns_tally(const struct report *report) {
    if (!report->campaigns.count)
        return NULL;
    json_int_t runs = 0;
    double seconds = 0;
    VEC_EACH (campaign, &report->campaigns) {
        if (__builtin_add_overflow(runs, json_get_integer(campaign->json, "runs", 0), &runs))
            runs = 0;
        seconds += json_get_number(campaign->json, "seconds", 0);
    }
    return text_format("%s, %s in %s", count_text((json_int_t)report->campaigns.count, "campaign").text,
                       count_text(runs, "run").text, duration_text(seconds).text);
}

char *lines_tally(const struct report *report) {
    json_int_t hit = 0, lines = 0;
    for (size_t i = 0; i < json_array_size(report->lines); i++) {
        hit += json_get_integer(json_array_get(report->lines, i), "hit", 0);
        lines += json_get_integer(json_array_get(report->lines, i), "lines", 0);
    }
    return lines ? text_format("%s of %s (%.1f%%)", count_text(hit, "").text, count_text(lines, "line").text,
                               100.0 * (double)hit / (double)lines)
                 : NULL;
}
