#include "triage/groups.h"

#include "util/text.h"

void grouping_add(struct grouping *grouping, const char *path, struct crash_reports *reports) {
    VEC_EACH (report, reports)
        VEC_PUSH(&grouping->reports, (struct triaged){path, *report, crash_report_signature(report), 0});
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

static bool has_evidence(const struct crash_report *report) {
    return report->native.count || report->python.count;
}

// Equal signatures come first, since they are cheap to compare. The looser match has a bounded number of
// tries.
static size_t group_of(const struct grouping *grouping, const struct triaged *entry) {
    enum { MOST_LOOSE_TRIES = 200 };
    for (int loose = 0; loose < 2; loose++) {
        for (size_t i = 0; i < grouping->groups.count && (!loose || i < MOST_LOOSE_TRIES); i++) {
            const struct triaged *best = &grouping->reports.items[grouping->groups.items[i].best];
            bool equal = text_equals(best->signature, entry->signature);
            // The reader has already told one file's reports apart, and a kind alone is too little to group
            // by.
            bool comparable = best->path != entry->path &&
                              (has_evidence(&entry->report) || entry->report.mentioned.count ||
                               crash_messages_agree(best->report.message, entry->report.message));
            if (comparable && equal != loose && crash_reports_match(&best->report, &entry->report))
                return i;
            if (comparable && equal && entry->report.native.count && !entry->report.from_message &&
                entry->report.native.items[stack_first_that_matters(&entry->report.native)].function)
                return i;
        }
    }
    return grouping->groups.count;
}

static void sort_groups(struct grouping *grouping, struct ranked *order) {
    size_t count = grouping->groups.count;
    for (size_t i = 0; i < count; i++)
        order[i] = (struct ranked){grouping->groups.items[i].size, grouping->groups.items[i].best};
    qsort(order, count, sizeof *order, highest_first);
    size_t *place = xalloc((count + 1) * sizeof *place);
    for (size_t i = 0; i < count; i++) {
        place[grouping->reports.items[order[i].index].group] = i;
        grouping->groups.items[i] = (struct crash_group){order[i].index, order[i].rank};
    }
    VEC_EACH (entry, &grouping->reports)
        entry->group = place[entry->group];
    free(place);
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
            VEC_PUSH(&grouping->groups, (struct crash_group){order[i].index, 0});
        grouping->groups.items[entry->group].size++;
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
