#include "report/wording.h"

#include "report/escape.h"
#include "report/stack_view.h"
#include "symbols/stack_json.h"
#include "util/json.h"
#include "util/text.h"

#include <string.h>

enum { LONGEST_LINE = 1000 };

const char STRESS_ONLY_WARNING[] = "seen only under stress, and not replayable";

static const struct lever_words {
    const char *lever, *one, *many;
} lever_words[] = {
    {"schedule", "thread switch", "thread switches"},
    {"gc", "garbage collection", "garbage collections"},
    {"alloc", "failed allocation", "failed allocations"},
    {"finalizer", "finalizer fault", "finalizer faults"},
    {"signal", "signal", "signals"},
    {"stack", "small stack", "small stacks"},
    {"shutdown", "interpreter shutdown", "shutdown choices"},
};

struct short_text thread_name(json_int_t id) {
    struct short_text name = {"T?"};
    if (id >= 0)
        snprintf(name.text, sizeof name.text, "T%lld", id);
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

struct short_text count_text(json_int_t count, const char *noun) {
    struct short_text counted;
    char digits[24];
    size_t length = (size_t)snprintf(digits, sizeof digits, "%lld", count > 0 ? count : 0), used = 0;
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

const json_t *failed_thread(const json_t *finding) {
    size_t index;
    const json_t *thread;
    json_array_foreach (json_object_get(finding, "threads"), index, thread)
        if (json_is_true(json_object_get(thread, "failed")))
            return thread;
    return NULL;
}

// The frame of the function that `names` ("a < b < c") starts with, native or Python.
static const json_t *frame_named_first(const json_t *stacks, const char *names) {
    static const char *const languages[] = {"native", "python"};
    for (size_t language = 0; language < COUNT_OF(languages); language++) {
        size_t index;
        const json_t *frame;
        json_array_foreach (json_object_get(stacks, languages[language]), index, frame) {
            const char *function = json_get_text(frame, "function", "");
            size_t length = strlen(function);
            if (length && strncmp(names, function, length) == 0 &&
                (!names[length] || text_starts_with(names + length, " < ")))
                return frame;
        }
    }
    return NULL;
}

const json_t *frame_that_matters(const json_t *frames) {
    struct stack stack;
    stack_from_json(frames, &stack);
    const json_t *frame = json_array_get(frames, stack_first_that_matters(&stack));
    stack_free(&stack);
    return json_is_object(frame) ? frame : NULL;
}

// The signature decides, since it knows which stack names the bug: a leak's is the allocating one.
static const json_t *find_site(const json_t *finding) {
    const char *in = strstr(json_get_text(finding, "signature", ""), " in "), *names = in ? in + 4 : "";
    const json_t *failed = failed_thread(finding), *site = frame_named_first(failed, names);
    const json_t *threads = json_object_get(finding, "threads");
    for (size_t index = 0; !site && index < json_array_size(threads); index++)
        site = frame_named_first(json_array_get(threads, index), names);
    if (!site)
        site = frame_named_first(json_object_get(json_object_get(finding, "memory"), "allocated"), names);
    if (!site)
        site = frame_that_matters(json_object_get(failed, "native"));
    return site ? site : frame_that_matters(json_object_get(failed, "python"));
}

// Both are empty when `stored` is not a frame.
static void describe_frame(const json_t *stored, char **name, char **place) {
    json_t *frames = json_pack("[O?]", stored);
    struct stack stack;
    stack_from_json(frames, &stack);
    *name = stack.count ? frame_label(stack.items) : xstrdup("");
    *place = stack.count ? frame_place(stack.items, false) : xstrdup("");
    stack_free(&stack);
    json_decref(frames);
}

static char *word_headline(const json_t *finding, const json_t *site) {
    const char *kind = json_get_text(finding, "kind", "");
    kind = *kind ? kind : "failure";
    if (!site) {
        char *signature = line_of(json_get_text(finding, "signature", NULL));
        return signature ? signature : line_of(kind);
    }
    char *name, *place;
    describe_frame(site, &name, &place);
    char *headline = text_format("%s in %s", kind, name);
    if (*place)
        text_append(&headline, " (%s)", place);
    free(name);
    free(place);
    return into_line(headline);
}

static char *word_seen(const json_t *finding) {
    char *seen = NULL;
    json_int_t run = json_get_integer(finding, "first_run", -1);
    double seconds = json_get_number(finding, "first_seconds", -1);
    const json_t *replays = json_object_get(finding, "replays");
    json_int_t tried = json_get_integer(replays, "tried", 0);
    if (run >= 0)
        text_append(&seen, "run %lld", run);
    if (seconds >= 0)
        text_append(&seen, "%s%s", seen ? ", " : "", duration_text(seconds).text);
    if (tried > 0)
        text_append(&seen, "%sreplays %lld/%lld", seen ? ", " : "", json_get_integer(replays, "failed", 0),
                    tried);
    return seen;
}

static char *word_status(const json_t *finding) {
    const char *status = json_get_text(finding, "status", ""), *reason = json_get_text(finding, "reason", "");
    return into_line(text_format("%s%s%s", status, *status && *reason ? ": " : "", reason));
}

// How many choices each lever made, as a new object. A needed lever with no recorded choice counts 0.
static json_t *count_choices(const json_t *finding) {
    json_t *counts = json_object();
    size_t index;
    const json_t *item;
    json_array_foreach (json_object_get(finding, "choices"), index, item) {
        const char *lever = json_get_text(item, "lever", json_get_text(item, "kind", "other"));
        if (!text_equals(lever, "heap")) // It only lets the oracle see more.
            json_object_set_new(counts, lever, json_integer(json_get_integer(counts, lever, 0) + 1));
    }
    json_array_foreach (json_object_get(finding, "faults"), index, item)
        if (json_is_string(item) && !json_object_get(counts, json_string_value(item)))
            json_object_set_new(counts, json_string_value(item), json_integer(0));
    return counts;
}

static void append_need(char **needs, const char *lever, json_int_t count) {
    const struct lever_words *words = NULL;
    for (size_t index = 0; index < COUNT_OF(lever_words); index++)
        if (text_equals(lever, lever_words[index].lever))
            words = &lever_words[index];
    if (count == 0)
        text_append(needs, "the %s lever", lever);
    else if (!words)
        text_append(needs, "%lld %s choice%s", count, lever, count == 1 ? "" : "s");
    else if (count == 1)
        text_append(needs, "one %s", words->one);
    else
        text_append(needs, "%s %s", count_text(count, "").text, words->many);
}

static char *word_needs(const json_t *finding, bool stress_only) {
    json_t *counts = count_choices(finding), *count;
    char *needs = NULL;
    size_t left = json_object_size(counts);
    const char *lever;
    json_object_foreach (counts, lever, count) {
        append_need(&needs, lever, json_integer_value(count));
        left--;
        text_append(&needs, "%s", left > 1 ? ", " : left ? " and " : "");
    }
    json_decref(counts);
    if (!needs && !stress_only && json_is_array(json_object_get(finding, "faults")))
        return xstrdup("no lever: it fails with no switch or fault");
    return into_line(needs);
}

static char *word_memory(const json_t *memory) {
    json_int_t size = json_get_integer(memory, "size", -1), offset = json_get_integer(memory, "offset", 0);
    if (size < 0)
        return NULL;
    char *block = text_format("a block of %s", count_text(size, "byte").text), *words;
    if (!json_is_integer(json_object_get(memory, "offset")))
        return block;
    if (offset == 0)
        words = text_format("the start of %s", block);
    else if (offset < 0)
        words =
            text_format("%s before %s", count_text((json_int_t)(0 - (uint64_t)offset), "byte").text, block);
    else if (offset == size)
        words = text_format("just past the end of %s", block);
    else if (offset > size)
        words = text_format("%s past the end of %s", count_text(offset - size, "byte").text, block);
    else
        words = text_format("%s into %s", count_text(offset, "byte").text, block);
    free(block);
    return words;
}

static char *word_blame(const json_t *blame) {
    const char *module = json_get_text(blame, "module", NULL), *owner = json_get_text(blame, "owner", NULL);
    const char *whose = text_equals(owner, "target")    ? "the code under test"
                        : text_equals(owner, "cpython") ? "CPython itself"
                        : text_equals(owner, "library") ? "a library that the target uses"
                                                        : owner;
    if (module && whose)
        return into_line(text_format("%s (%s)", module, whose));
    return line_of(module ? module : whose);
}

static void append_word(char **command, const char *before, const char *text) {
    char *word = text_shell_word(text), *printable = escape_line(word);
    text_append(command, "%s%s", before, printable);
    free(word);
    free(printable);
}

char *replay_command_of(const json_t *finding, const char *case_path) {
    const json_t *target = json_object_get(finding, "target"), *args = json_object_get(target, "args");
    bool is_harness = json_is_true(json_object_get(finding, "harness"));
    char *command = NULL, *operand = text_format("%s%s%s", case_path[0] == '-' ? "./" : "", case_path,
                                                 is_harness ? "/input" : "");
    append_word(&command, "jostle replay ", operand);
    if (is_harness)
        append_word(&command, " --harness ", json_get_text(target, "path", ""));
    for (size_t i = 0; is_harness && i < json_array_size(args); i++)
        if (json_is_string(json_array_get(args, i)))
            append_word(&command, i ? " " : " -- ", json_string_value(json_array_get(args, i)));
    free(operand);
    return command;
}

static const json_t *one_frame(const json_t *row, const char *language) {
    const json_t *member = json_object_get(row, language);
    if (json_is_array(member))
        return frame_that_matters(member);
    return json_is_object(member) ? member : NULL;
}

struct story_row story_row_make(const json_t *stored) {
    struct story_row row = {
        .thread = json_get_integer(stored, "thread", -1),
        .text = shorten(escape_line(json_get_text(stored, "text", "")), LONGEST_LINE),
        .native_frame = one_frame(stored, "native"),
        .python_frame = one_frame(stored, "python"),
    };
    char *python_function;
    describe_frame(row.native_frame ? row.native_frame : row.python_frame, &row.function, &row.place);
    describe_frame(row.native_frame ? row.python_frame : NULL, &python_function, &row.python);
    free(python_function);
    return row;
}

void story_row_free(struct story_row *row) {
    free(row->function);
    free(row->place);
    free(row->python);
    free(row->text);
}

void summary_make(const json_t *finding, const char *case_path, struct summary *summary) {
    bool stress_only = json_get_integer(json_object_get(finding, "replays"), "failed", -1) == 0 &&
                       !text_equals(json_get_text(finding, "status", NULL), "fixed");
    const json_t *site = find_site(finding);
    *summary = (struct summary){
        .headline = word_headline(finding, site),
        .message = line_of(json_get_text(finding, "message", NULL)),
        .seen = word_seen(finding),
        .status = word_status(finding),
        .needs = word_needs(finding, stress_only),
        .memory = word_memory(json_object_get(finding, "memory")),
        .blame = word_blame(json_object_get(finding, "blame")),
        .replay = case_path && !stress_only ? replay_command_of(finding, case_path) : NULL,
        .stress_only = stress_only,
        .site = site,
    };
    // A case with no story still has its choices, and they have the same members.
    const json_t *story = json_object_get(finding, "story"), *row;
    size_t index;
    if (!json_array_size(story))
        story = json_object_get(finding, "choices");
    json_array_foreach (story, index, row)
        if (json_is_object(row))
            VEC_PUSH(&summary->story, story_row_make(row));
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
