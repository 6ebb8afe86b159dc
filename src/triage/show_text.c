#include "triage/advice.h"
#include "triage/show.h"
#include "util/files.h"
#include "util/text.h"

#include <string.h>

enum { MOST_FRAMES = 8, MOST_LOCATIONS = 10, NAME_COLUMN = 44 };

// A label in the margin, on its first row only.
struct block {
    FILE *out;
    const char *label;
};

// Takes over the text, which may be NULL.
static void print_row(struct block *block, char *text) {
    if (!text)
        return;
    fprintf(block->out, "%-11s", block->label);
    text_print_inert(block->out, text);
    fputc('\n', block->out);
    block->label = "";
    free(text);
}

static void print_one(FILE *out, const char *label, char *text) {
    print_row(&(struct block){out, label}, text);
}

static char *describe_frame(const struct frame *frame, int width) {
    const char *name = frame_is_signal(frame) ? "<signal handler called>"
                       : frame->function      ? frame->function
                                              : "??";
    if (frame->file && frame->line)
        return text_format("%-*s  %s:%d", width, name, path_name(frame->file), frame->line);
    if (frame->module && !frame->function && frame->offset)
        return text_format("%-*s  %s+0x%jx", width, name, path_name(frame->module), (uintmax_t)frame->offset);
    const char *location = frame->file ? frame->file : frame->module;
    return location ? text_format("%-*s  %s", width, name, path_name(location)) : xstrdup(name);
}

static void print_stack(FILE *out, const char *label, const struct stack *stack, bool all_frames) {
    struct recursion cycle;
    bool folds = !all_frames && stack_find_recursion(stack, &cycle);
    size_t first = all_frames ? 0 : stack_first_that_matters(stack), count = 0;
    size_t *shown = xalloc((stack->count + 1) * sizeof *shown);
    size_t most = all_frames ? SIZE_MAX : MOST_FRAMES, more = 0;
    bool bare = stack->count && !frame_matters(&stack->items[first]);
    int width = 0;
    for (size_t i = first; i < stack->count; i++) {
        const struct frame *frame = &stack->items[i];
        bool repeat = folds && i >= cycle.start + cycle.length &&
                      i < cycle.start + cycle.length * cycle.repeats + cycle.length - 1 &&
                      text_equals(frame->function, frame[-(ptrdiff_t)cycle.length].function);
        bool telling = frame_is_signal(frame) || (frame_matters(frame) && !frame_is_call_machinery(frame));
        if (i != first && (repeat || !(all_frames || bare || telling)))
            continue;
        if (count == most) {
            more++;
            continue;
        }
        shown[count++] = i;
        if (frame->function && strlen(frame->function) > (size_t)width &&
            strlen(frame->function) <= NAME_COLUMN)
            width = (int)strlen(frame->function);
    }
    struct block block = {out, label};
    for (size_t i = 0, repeating = 0; i < count; i++) {
        print_row(&block, describe_frame(&stack->items[shown[i]], width));
        size_t end = folds ? cycle.start + cycle.length : 0;
        repeating += folds && shown[i] >= cycle.start && shown[i] < end;
        if (repeating && (i + 1 == count || shown[i + 1] >= end)) {
            print_row(&block, repeating == 1
                                  ? text_format("(this frame repeats, at least %zu times)", cycle.repeats)
                                  : text_format("(these %zu frames repeat, at least %zu times)", repeating,
                                                cycle.repeats));
            repeating = 0;
        }
    }
    if (more)
        print_row(&block, text_format("(%zu more; --all-frames shows them)", more));
    free(shown);
}

static void print_locations(FILE *out, const struct grouping *grouping, size_t group) {
    struct block block = {out, "seen in"};
    size_t count = 0;
    VEC_EACH (entry, &grouping->reports) {
        if (entry->group != group || count++ >= MOST_LOCATIONS)
            continue;
        char *location = text_format("%s:%zu (%s", entry->path, entry->report.line,
                                     entry->report.format ? entry->report.format : "signal message");
        if (entry->report.copies > 1)
            text_append(&location, ", %zu times", entry->report.copies);
        text_append(&location, ")");
        print_row(&block, location);
    }
    if (count > MOST_LOCATIONS)
        print_row(&block, text_format("and %zu more; --json lists them all", count - MOST_LOCATIONS));
}

static char *joined(const char *const *words, size_t count) {
    char *text = NULL;
    for (size_t i = 0; i < count; i++)
        text_append(&text, "%s%s", i ? ", " : "", words[i]);
    return text;
}

static void print_evidence(FILE *out, const struct crash_report *report, bool all_frames) {
    print_one(out, "message", xstrdup(report->message));
    if (report->kind_id == KIND_KILLED) {
        print_one(out, "no crash", xstrdup(kind_rows[KIND_KILLED].meaning));
        print_one(out, "", xstrdup(kind_rows[KIND_KILLED].advice));
    }
    if (!crash_report_has_trace(report))
        print_one(out, "no trace",
                  xstrdup(report->from_message ? "the frame below is the one that the message names"
                          : report->mentioned.count
                              ? "the names below are from the prose, not from a stack"
                              : "ask for a run with python -X faulthandler, or under gdb"));
    if (!report->message || report->symptoms.count > 1)
        print_one(out, "symptoms", joined(report->symptoms.items, report->symptoms.count));
    print_one(out, "mentions", joined((const char *const *)report->mentioned.items, report->mentioned.count));
    print_stack(out, "frames", &report->native, all_frames);
    if (report->python_bystander)
        print_one(out, "python", xstrdup("none for the thread that failed; another thread was in"));
    print_stack(out, report->python_bystander ? "" : "python", &report->python, all_frames);
    print_stack(out, "races with", &report->other, all_frames);
    print_stack(out, "freed by", &report->freed, all_frames);
    print_stack(out, "allocated", &report->allocated, all_frames);
    VEC_EACH (note, &report->notes)
        print_one(out, "note", xstrdup(*note));
    char *versions = NULL;
    VEC_EACH (version, &report->versions)
        text_append(&versions, "%s%s %s", versions ? ", " : "", version->name, version->number);
    print_one(out, "versions", versions);
}

static void print_advice(FILE *out, const struct triaged *entry) {
    struct advice advice = advice_for(&entry->report);
    struct block block = {out, "levers"};
    for (size_t i = 0; i < advice.count; i++)
        print_row(&block,
                  text_format("%-9s  %s", lever_name(advice.levers[i].lever), advice.levers[i].reason));
    print_one(out, "start with", advice_command(&entry->report, &advice, entry->path));
    advice_free(&advice);
}

void show_groups(FILE *out, const struct grouping *grouping, bool all_frames) {
    for (size_t i = 0; i < grouping->groups.count; i++) {
        const struct triaged *best = &grouping->reports.items[grouping->groups.items[i].best];
        if (i)
            fputc('\n', out);
        print_one(out, "signature", xstrdup(best->signature));
        print_one(out, "kind", xstrdup(best->report.kind));
        print_locations(out, grouping, i);
        print_evidence(out, &best->report, all_frames);
        print_advice(out, best);
    }
    if (grouping->reports.count > 1)
        fprintf(out, "\n%zu reports, %zu distinct\n", grouping->reports.count, grouping->groups.count);
}
