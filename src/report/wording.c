#include "report/wording.h"

#include "finding/story_frame.h"
#include "model/judge.h"
#include "report/escape.h"
#include "report/stack_view.h"
#include "util/text.h"

#include <string.h>

enum { LONGEST_LINE = 1000 };

const char STRESS_ONLY_WARNING[] = "seen only under stress, and not replayable";

struct short_text thread_name(long id) {
    struct short_text name = {"T?"};
    if (id >= 0)
        snprintf(name.text, sizeof name.text, "T%ld", id);
    return name;
}

struct short_text duration_text(double seconds) {
    struct short_text duration;
    if (seconds >= 7200)
        snprintf(duration.text, sizeof duration.text, "%.3g h", seconds / 3600);
    else if (seconds >= 120)
        snprintf(duration.text, sizeof duration.text, "%.3g min", seconds / 60);
    else
        snprintf(duration.text, sizeof duration.text, seconds >= 10 ? "%.0f s" : "%.2g s",
                 seconds > 0 ? seconds : 0);
    return duration;
}

struct short_text count_text(long count, const char *noun) {
    struct short_text counted;
    char digits[24];
    size_t length = (size_t)snprintf(digits, sizeof digits, "%ld", count > 0 ? count : 0), used = 0;
    for (size_t at = 0; at < length; at++) {
        if (at && (length - at) % 3 == 0)
            counted.text[used++] = ',';
        counted.text[used++] = digits[at];
    }
    snprintf(counted.text + used, sizeof counted.text - used, "%s%s%s", *noun ? " " : "", noun,
             *noun && count != 1 ? "s" : "");
    return counted;
}

static char *line_of(const char *text) {
    return text && *text ? shorten(escape_line(text), LONGEST_LINE) : NULL;
}

// Takes `text`.
static char *into_line(char *text) {
    char *line = line_of(text);
    free(text);
    return line;
}

// The frame of the function that `names` ("a < b < c") starts with, native or Python.
static const struct frame *frame_named_first(const struct thread_stacks *at, const char *names) {
    const struct stack *stacks[] = {&at->native, &at->python};
    for (size_t i = 0; i < COUNT_OF(stacks); i++)
        VEC_EACH (frame, stacks[i]) {
            size_t length = strlen(or_empty(frame->function));
            if (length && strncmp(names, frame->function, length) == 0 &&
                (!names[length] || text_starts_with(names + length, " < ")))
                return frame;
        }
    return NULL;
}

const struct frame *frame_that_matters(const struct stack *stack) {
    return stack->count ? &stack->items[stack_first_that_matters(stack)] : NULL;
}

// The signature decides, since it knows which stack names the bug: a leak's is the allocating one.
static const struct frame *headline_frame(const struct finding *finding) {
    const char *in = strstr(or_empty(finding->signature), " in "), *names = in ? in + 4 : "";
    const struct thread_at_failure *failed = finding_failed_thread(finding);
    if (failed && failed->at.python.count && story_is_nameless_python_wait(&failed->at.native))
        return failed->at.python.items;
    const struct frame *frame = failed ? frame_named_first(&failed->at, names) : NULL;
    for (size_t i = 0; !frame && i < finding->threads.count; i++)
        frame = frame_named_first(&finding->threads.items[i].at, names);
    if (!frame && finding->memory.allocated)
        frame = frame_named_first(finding->memory.allocated, names);
    if (!frame && failed)
        frame = frame_that_matters(failed->at.native.count ? &failed->at.native : &failed->at.python);
    return frame;
}

static char *word_headline(const struct finding *finding, const struct frame *frame) {
    if (!frame)
        return shorten(escape_line(finding->signature), LONGEST_LINE);
    char *name = frame_label(frame), *place = frame_place(frame, false);
    char *headline = text_format("%s in %s", finding->kind.name, name);
    if (*place)
        text_append(&headline, " (%s)", place);
    free(name);
    free(place);
    return into_line(headline);
}

static char *word_seen(const struct finding *finding) {
    char *seen = NULL;
    if (finding->first_run >= 0)
        text_append(&seen, "run %ld", finding->first_run);
    if (finding->first_seconds >= 0)
        text_append(&seen, "%s%s", seen ? ", " : "", duration_text(finding->first_seconds).text);
    if (finding->replays.tried > 0 && finding->replays.failed >= 0)
        text_append(&seen, "%sreplays %ld/%ld", seen ? ", " : "", finding->replays.failed,
                    finding->replays.tried);
    return seen;
}

static char *word_status(const struct finding *finding) {
    const struct rule *rule = rule_named(finding->rule);
    if (rule)
        return text_format("not a finding: the run %s", rule->text);
    const char *status = or_empty(status_name(finding->status)), *reason = or_empty(finding->reason);
    return into_line(text_format("%s%s%s", status, *status && *reason ? ": " : "", reason));
}

static void append_need(char **needs, enum lever lever, long count) {
    if (count == 0)
        text_append(needs, "the %s lever", lever_name(lever));
    else if (count == 1)
        text_append(needs, "one %s", lever_rows[lever].one);
    else
        text_append(needs, "%s %s", count_text(count, "").text, lever_rows[lever].many);
}

// Levers come in the order of their first choices.
static char *word_needs(const struct finding *finding, bool stress_only) {
    long counts[LEVER_COUNT + 1] = {0};
    enum lever order[LEVER_COUNT];
    size_t count = 0;
    VEC_EACH (choice, &finding->choices)
        if (!counts[choice->lever]++ && choice->lever != LEVER_NONE)
            order[count++] = choice->lever;
    for (enum lever lever = 0; lever < LEVER_COUNT; lever++)
        if (!counts[lever] && (finding->faults.levers & LEVER_BIT(lever)))
            order[count++] = lever;
    char *needs = NULL;
    for (size_t i = 0; i < count; i++) {
        text_append(&needs, "%s", !i ? "" : i + 1 < count ? ", " : " and ");
        append_need(&needs, order[i], counts[order[i]]);
    }
    if (!needs && !stress_only && finding->faults.are_known)
        return text_format("no lever: it fails with no switch or fault%s",
                           finding->without_jostle.failed > 0 ? ", and without Jostle too"
                           : finding->without_jostle.tried > 0
                               ? ", though it passed without Jostle's schedule and checks"
                               : "");
    return needs;
}

static char *word_memory(const struct block_history *memory) {
    long size = memory->size, offset = memory->offset;
    if (size < 0)
        return NULL;
    char *block = text_format("a block of %s", count_text(size, "byte").text), *words;
    if (offset == NO_OFFSET)
        return block;
    if (offset == 0)
        words = text_format("the start of %s", block);
    else if (offset < 0)
        words = text_format("%s before %s", count_text(-offset, "byte").text, block);
    else if (offset == size)
        words = text_format("just past the end of %s", block);
    else if (offset > size)
        words = text_format("%s past the end of %s", count_text(offset - size, "byte").text, block);
    else
        words = text_format("%s into %s", count_text(offset, "byte").text, block);
    free(block);
    return words;
}

static char *word_blame(const struct blame *blame) {
    static const char *const owners[] = {[OWNER_TARGET] = "the code under test",
                                         [OWNER_CPYTHON] = "CPython itself",
                                         [OWNER_LIBRARY] = "a library that the target uses"};
    const char *whose = owners[blame->owner];
    if (blame->module && whose)
        return into_line(text_format("%s (%s)", blame->module, whose));
    return line_of(blame->module ? blame->module : whose);
}

static void append_word(char **command, const char *before, const char *text) {
    char *word = text_shell_word(text), *printable = escape_line(word);
    text_append(command, "%s%s", before, printable);
    free(word);
    free(printable);
}

char *replay_command_of(const struct finding *finding) {
    const struct target *target = &finding->target;
    bool is_input = finding->is_harness && target->form != FORM_HARNESS; // It has no tape.
    char *command = NULL, *operand = text_format("%s%s%s", finding->folder[0] == '-' ? "./" : "",
                                                 finding->folder, is_input ? "/input" : "");
    append_word(&command, "jostle replay ", operand);
    if (is_input)
        append_word(&command, " --harness ", or_empty(target->path));
    for (size_t i = 0; is_input && i < target->args.count; i++)
        append_word(&command, i ? " " : " -- ", target->args.items[i]);
    free(operand);
    return command;
}

struct story_row story_row_make(const struct thread_stacks *at, const char *text) {
    const struct frame *native = frame_that_matters(&at->native), *python = frame_that_matters(&at->python);
    const struct frame *first = native ? native : python;
    return (struct story_row){
        .thread = at->thread,
        .function = first ? frame_label(first) : xstrdup(""),
        .place = first ? frame_place(first, false) : xstrdup(""),
        .python = native && python ? frame_place(python, false) : xstrdup(""),
        .text = shorten(escape_line(or_empty(text)), LONGEST_LINE),
        .native_frame = native,
        .python_frame = python,
    };
}

void story_row_free(struct story_row *row) {
    free(row->function);
    free(row->place);
    free(row->python);
    free(row->text);
}

void summary_make(const struct finding *finding, struct summary *summary) {
    bool stress_only = finding->replays.failed == 0 && finding->status != STATUS_FIXED;
    const struct frame *frame = headline_frame(finding);
    *summary = (struct summary){
        .headline = word_headline(finding, frame),
        .message = line_of(finding->message),
        .seen = word_seen(finding),
        .status = word_status(finding),
        .needs = word_needs(finding, stress_only),
        .memory = word_memory(&finding->memory),
        .blame = word_blame(&finding->blame),
        .replay = finding->folder && !stress_only ? replay_command_of(finding) : NULL,
        .stress_only = stress_only,
        .frame = frame,
    };
    VEC_EACH (step, &finding->story)
        VEC_PUSH(&summary->story, story_row_make(&step->at, step->text));
    if (!finding->story.count) // Its choices tell most of it.
        VEC_EACH (choice, &finding->choices)
            VEC_PUSH(&summary->story, story_row_make(&choice->at, choice->text));
}

void summary_free(struct summary *summary) {
    char *texts[] = {summary->headline, summary->message, summary->seen,  summary->status,
                     summary->needs,    summary->memory,  summary->blame, summary->replay};
    for (size_t index = 0; index < COUNT_OF(texts); index++)
        free(texts[index]);
    VEC_EACH (row, &summary->story)
        story_row_free(row);
    VEC_FREE(&summary->story);
}
