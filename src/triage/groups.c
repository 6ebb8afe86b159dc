#include "triage/groups.h"

#include "util/text.h"

void grouping_add(struct grouping *grouping, const char *path, struct crash_reports *reports) {
    VEC_EACH (report, reports)
        VEC_PUSH(&grouping->reports, (struct triaged){path, *report, crash_report_signature(report), 0});
    losses_add(&grouping->losses, &reports->losses);
    VEC_FREE(reports);
}

static size_t detail_of(const struct crash_report *report) {
    const struct frame *frames[3];
    size_t count = report->from_message ? 0 : stack_telling_frames(&report->native, frames, COUNT_OF(frames));
    size_t named = 0;
    for (size_t i = 0; i < count; i++)
        named += frames[i]->function != NULL;
    return 8 * named + 4 * (report->freed.count || report->other.count) + 2 * (report->python.count > 0) +
           (report->message != NULL);
}

struct ranked {
    size_t rank, index;
};

static int highest_first(const void *first, const void *second) {
    const struct ranked *one = first, *other = second;
    if (one->rank != other->rank)
        return one->rank > other->rank ? -1 : 1;
    return one->index < other->index ? -1 : 1;
}

static bool top_is_named(const struct crash_report *report) {
    const struct stack *stack = &report->native;
    const struct frame *top = stack->count ? &stack->items[stack_first_that_matters(stack)] : NULL;
    return top && !report->from_message && top->function && frame_matters(top);
}

static bool belong_together(const struct triaged *member, const struct triaged *entry) {
    const struct crash_report *report = &entry->report;
    // The reader has already told one file's reports apart.
    if (member->path == entry->path)
        return false;
    if (text_equals(member->signature, entry->signature) && top_is_named(report))
        return true;
    // A kind alone is too little to group by.
    bool has_evidence = crash_report_has_telling_frame(report) || report->mentioned.count ||
                        (!report->native.count && !report->python.count &&
                         crash_messages_agree(member->report.message, report->message));
    return has_evidence && crash_reports_match(&member->report, report);
}

// Equal signatures come first, since they are cheap to find. The looser match has a bounded number of tries.
static size_t group_of(struct grouping *grouping, const struct triaged *entry) {
    const struct triaged *reports = grouping->reports.items;
    const struct crash_group *groups = grouping->groups.items;
    for (size_t i = 0; i < grouping->groups.count; i++)
        if (text_equals(reports[groups[i].best].signature, entry->signature) &&
            belong_together(&reports[groups[i].best], entry))
            return i;
    for (size_t i = 0; i < grouping->groups.count && i < MAX_COMPARED_GROUPS; i++)
        if (belong_together(&reports[entry->report.native.count ? groups[i].best : groups[i].best_python],
                            entry))
            return i;
    grouping->losses.of[LIMIT_COMPARED_GROUPS] += grouping->groups.count > MAX_COMPARED_GROUPS;
    return grouping->groups.count;
}

static void sort_groups(struct grouping *grouping, struct ranked *order) {
    size_t count = grouping->groups.count;
    for (size_t i = 0; i < count; i++)
        order[i] = (struct ranked){grouping->groups.items[i].size, grouping->groups.items[i].best};
    qsort(order, count, sizeof *order, highest_first);
    size_t *new_index = xalloc((count + 1) * sizeof *new_index);
    for (size_t i = 0; i < count; i++) {
        new_index[grouping->reports.items[order[i].index].group] = i;
        grouping->groups.items[i] = (struct crash_group){.best = order[i].index, .size = order[i].rank};
    }
    VEC_EACH (entry, &grouping->reports)
        entry->group = new_index[entry->group];
    free(new_index);
}

// Each report is compared with a group's best only, so that a vague one cannot join two groups into one.
void grouping_finish(struct grouping *grouping) {
    size_t count = grouping->reports.count;
    struct ranked *order = xalloc((count + 1) * sizeof *order);
    for (size_t i = 0; i < count; i++)
        order[i] = (struct ranked){detail_of(&grouping->reports.items[i].report), i};
    qsort(order, count, sizeof *order, highest_first);
    for (size_t i = 0; i < count; i++) {
        struct triaged *entry = &grouping->reports.items[order[i].index];
        entry->group = group_of(grouping, entry);
        if (entry->group == grouping->groups.count)
            VEC_PUSH(&grouping->groups, (struct crash_group){order[i].index, order[i].index, 0});
        struct crash_group *group = &grouping->groups.items[entry->group];
        group->size++;
        if (entry->report.python.count && !grouping->reports.items[group->best_python].report.python.count)
            group->best_python = order[i].index;
    }
    sort_groups(grouping, order);
    free(order);
}

void grouping_free(struct grouping *grouping) {
    VEC_EACH (entry, &grouping->reports) {
        crash_report_free(&entry->report);
        free(entry->signature);
    }
    VEC_FREE(&grouping->reports);
    VEC_FREE(&grouping->groups);
}
