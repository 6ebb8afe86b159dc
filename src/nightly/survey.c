// Traces each tape to learn what it reaches: scheduling points, pairs of conflicting instructions, and the
// target's own instructions. With that on file, a merge can minimize the corpus without the target.
#include "nightly/lines.h"
#include "nightly/task.h"

#include "report/wording.h"
#include "search/corpus.h"
#include "search/findings/lab.h"
#include "util/clock.h"
#include "util/files.h"
#include "util/text.h"

#include <math.h>
#include <unistd.h>

enum { TRACE_SLOWDOWN = 4, FALLBACK_TIMEOUT = 60 };
#define LEAST_PART 0.1

struct survey {
    struct lab lab;
    struct executed executed;
    struct tally by_empty_tape, by_any_tape, by_this_tape;
    json_t *reached; // by this tape and not by the empty one, which is run on every night
    bool is_cut_short;
};

static void reach(struct survey *survey, uint64_t kind, uint64_t what) {
    uint32_t feature = (uint32_t)hash_pair(kind, what);
    if (!tally_get(&survey->by_empty_tape, feature) && !tally_add(&survey->by_this_tape, feature))
        json_array_append_new(survey->reached, json_integer(feature));
}

static void take_trace(struct survey *survey, const struct channel *channel) {
    const struct result *result = &channel->result;
    for (uint32_t i = 0; i < result->event_count && i < MAX_EVENTS; i++)
        reach(survey, 0, channel->events[i].site);
    for (uint32_t i = 0; i < result->conflict_count && i < MAX_CONFLICTS; i++)
        reach(survey, 1,
              hash_pair(channel->conflicts[i].first.place.offset, channel->conflicts[i].second.place.offset));
    for (uint32_t i = 0; i < result->instruction_count && i < MAX_INSTRUCTIONS; i++)
        if (executed_add(&survey->executed, survey->lab.target, channel, &channel->instructions[i]))
            reach(survey, 2, channel->instructions[i].place.offset);
    survey->is_cut_short |= result->instruction_count >= MAX_INSTRUCTIONS;
}

// A new array, or NULL if the tape did not run to its end.
static json_t *trace(struct survey *survey, const struct plan *plan) {
    static const enum run_mode modes[] = {MODE_TRACE_INSTRUCTIONS, MODE_TRACE_CONFLICTS};
    bool is_whole = true;
    survey->reached = json_array();
    tally_clear(&survey->by_this_tape);
    for (size_t i = 0; is_whole && i < COUNT_OF(modes); i++) {
        struct outcome outcome;
        struct error ignored;
        struct request request = {.mode = modes[i], .explain = modes[i] == MODE_TRACE_INSTRUCTIONS};
        is_whole =
            lab_run(&survey->lab, plan, request, &outcome, &ignored) && outcome.verdict != VERDICT_FAILED;
        if (is_whole)
            take_trace(survey, survey->lab.driver->channel);
        if (is_whole && survey->lab.driver->channel->result.thread_count < 2)
            i++; // One thread has no conflicts.
        outcome_free(&outcome);
    }
    if (!is_whole)
        json_decref(survey->reached);
    return is_whole ? survey->reached : NULL;
}

static bool adds_to(struct tally *known, const json_t *features) {
    bool adds = false;
    for (size_t i = 0; i < json_array_size(features); i++)
        adds |= !tally_add(known, (uint64_t)json_integer_value(json_array_get(features, i)));
    return adds;
}

// The tapes that this shard found, and its part of those that every shard started with.
static bool is_ours(const struct task *task, const char *kept, const char *name) {
    char *path = text_format("%s/%s", kept, name);
    bool is_kept = access(path, F_OK) == 0;
    free(path);
    return !is_kept || task_owns(task, name);
}

static json_t *trace_corpus(struct task *task, struct survey *survey, json_t *notes) {
    char *own = text_format("%s/corpus", task->folder), *kept = store_corpus(task->night, task->job);
    struct corpus corpus = {0};
    corpus_read(&corpus, own);
    json_t *tapes = json_object(), *features = trace(survey, &(struct plan){0});
    adds_to(&survey->by_empty_tape, features);
    json_decref(features);
    double deadline = clock_seconds() + fmax(task_seconds_left(task), task->budget * LEAST_PART);
    json_int_t left_out = 0;
    VEC_EACH (tape, &corpus.tapes) {
        if (!is_ours(task, kept, tape->name))
            continue;
        bool is_late = drivers_interrupted || clock_seconds() > deadline;
        left_out += is_late;
        if (is_late || !(features = trace(survey, &tape->plan)))
            continue;
        if (!adds_to(&survey->by_any_tape, features)) // Simpler tapes, which are listed, reach all of it.
            json_array_clear(features);
        json_object_set_new(tapes, tape->name, features);
    }
    if (left_out)
        json_array_append_new(notes,
                              json_string("Time ran out before every tape was traced. The rest stay in "
                                          "the corpus, and their lines are not counted."));
    fprintf(task->night->out, "  traced    %zu of %s\n", json_object_size(tapes),
            count_text((json_int_t)json_object_size(tapes) + left_out, "tape").text);
    corpus_free(&corpus);
    free(own);
    free(kept);
    return tapes;
}

bool task_survey(struct task *task, struct error *error) {
    struct driver driver = {0};
    struct survey survey = {
        .lab = {.target = &task->target, .driver = &driver, .symbols = symbols_create(), .jobs = 1}};
    task->target.run_timeout =
        TRACE_SLOWDOWN * (task->target.run_timeout > 0 ? task->target.run_timeout : FALLBACK_TIMEOUT);
    json_t *notes = json_array(), *tapes = trace_corpus(task, &survey, notes);
    driver_stop(&driver);
    if (survey.is_cut_short)
        json_array_append_new(notes,
                              json_string("A run had more instructions than a trace holds, so some lines "
                                          "that ran are shown as missed."));
    json_t *lines = executed_lines(&survey.executed, survey.lab.symbols, task->night->config->folder, notes);
    json_t *record =
        json_pack("{si so so so}", "format", SURVEY_FORMAT, "tapes", tapes, "lines", lines, "notes", notes);
    char *path = text_format("%s/survey.json", task->folder);
    bool written = folder_make(task->folder, error) && json_write(path, record, error);
    json_decref(record);
    free(path);
    executed_free(&survey.executed);
    tally_free(&survey.by_empty_tape);
    tally_free(&survey.by_any_tape);
    tally_free(&survey.by_this_tape);
    symbols_free(survey.lab.symbols);
    return written;
}
