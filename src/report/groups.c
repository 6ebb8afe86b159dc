#include "report/formats.h"

#include "finding/cause.h"
#include "report/wording.h"
#include "util/text.h"

// Lower is more urgent. A finding without a status may be new.
static int urgency(enum status status) {
    return status == STATUS_NEW ? -1 : (int)status;
}

#define ORDER(first, second) (((first) > (second)) - ((first) < (second)))

static int compare_cases(const struct finding *first, const struct finding *second) {
    int order = ORDER(urgency(first->status), urgency(second->status));
    if (!order)
        order = ORDER(finding_replay_rate(second), finding_replay_rate(first));
    return order ? order : ORDER(first->choices.count, second->choices.count);
}

static int compare_groups(const void *first_group, const void *second_group) {
    const struct group *first = first_group, *second = second_group;
    int order = ORDER(urgency(first->status), urgency(second->status));
    if (!order)
        order = ORDER(finding_replay_rate(second->cases.items[0]) > 0,
                      finding_replay_rate(first->cases.items[0]) > 0);
    if (!order)
        order = ORDER(second->cases.count, first->cases.count);
    return order ? order : ORDER(first->position, second->position);
}

// Cases that are as good as each other keep their order.
static void add_case(struct group *group, const struct finding *finding) {
    VEC_PUSH(&group->cases, finding);
    size_t at = group->cases.count - 1;
    for (; at && compare_cases(group->cases.items[at - 1], finding) > 0; at--)
        group->cases.items[at] = group->cases.items[at - 1];
    group->cases.items[at] = finding;
    group->status = group->cases.items[0]->status;
    group->signature = group->cases.items[0]->signature;
}

// Two forms of a bug may be linked only through a third.
static bool belongs(const struct finding *finding, const struct group *group) {
    VEC_EACH (member, &group->cases)
        if (same_cause(*member, finding))
            return true;
    return false;
}

static void absorb_group(struct groups *groups, size_t into, size_t from) {
    VEC_EACH (member, &groups->items[from].cases)
        add_case(&groups->items[into], *member);
    VEC_FREE(&groups->items[from].cases);
    groups->items[from] = groups->items[--groups->count];
}

void groups_make(const struct report *report, struct groups *groups) {
    *groups = (struct groups){0};
    VEC_EACH (finding, &report->findings) {
        size_t at = 0;
        while (at < groups->count && !belongs(*finding, &groups->items[at]))
            at++;
        if (at == groups->count)
            VEC_PUSH(groups, (struct group){.signature = (*finding)->signature,
                                            .position = (size_t)(finding - report->findings.items)});
        for (size_t other = groups->count - 1; other > at; other--)
            if (belongs(*finding, &groups->items[other]))
                absorb_group(groups, at, other);
        add_case(&groups->items[at], *finding);
    }
    if (groups->count)
        qsort(groups->items, groups->count, sizeof *groups->items, compare_groups);
}

void groups_free(struct groups *groups) {
    VEC_EACH (group, groups)
        VEC_FREE(&group->cases);
    VEC_FREE(groups);
}

const char *target_label(const struct target *target) {
    return *or_empty(target->label)  ? target->label
           : *or_empty(target->path) ? target->path
                                     : "unknown target";
}

char *findings_total(const struct groups *groups) {
    if (!groups->count)
        return xstrdup("No findings");
    size_t counts[STATUS_COUNT] = {0};
    VEC_EACH (group, groups)
        counts[group->status]++;
    char *total = xstrdup(count_text((long)groups->count, "finding").text);
    const char *separator = " (";
    for (enum status status = STATUS_NEW; status < STATUS_COUNT; status++)
        if (counts[status]) {
            text_append(&total, "%s%zu %s", separator, counts[status], status_name(status));
            separator = ", ";
        }
    if (counts[STATUS_NONE] != groups->count)
        text_append(&total, ")");
    return total;
}

char *campaigns_total(const struct report *report) {
    if (!report->campaigns.count)
        return NULL;
    long runs = 0;
    double seconds = 0;
    VEC_EACH (campaign, &report->campaigns) {
        if (campaign->runs > 0 && __builtin_add_overflow(runs, campaign->runs, &runs))
            runs = 0;
        seconds += campaign->seconds;
    }
    return text_format("%s, %s in %s", count_text((long)report->campaigns.count, "campaign").text,
                       count_text(runs, "run").text, duration_text(seconds).text);
}

char *lines_total(const struct line_coverage *coverage) {
    long hit = 0, lines = 0;
    VEC_EACH (file, coverage) {
        hit += file->hit;
        lines += file->lines;
    }
    return lines ? text_format("%s of %s (%.1f%%)", count_text(hit, "").text, count_text(lines, "line").text,
                               100.0 * (double)hit / (double)lines)
                 : NULL;
}
