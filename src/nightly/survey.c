// Traces each tape to learn what it reaches: scheduling points, pairs of conflicting instructions, and the
// target's own instructions. With that on file, a merge can minimize the corpus without the target.
#include "nightly/lines.h"
#include "nightly/task.h"

#include "finding/runner.h"
#include "report/wording.h"
#include "search/corpus.h"
#include "util/clock.h"
#include "util/files.h"
#include "util/text.h"

#include <math.h>
#include <unistd.h>

enum { TRACE_SLOWDOWN = 4, FALLBACK_TIMEOUT = 60 };
#define LEAST_PART 0.1

struct survey {
    struct runner runner;
    struct executed executed;
    struct counter by_empty_tape, by_any_tape, by_this_tape;
    json_t *reached; // by this tape and not by the empty one, which is run on every night
    double deadline;
    bool is_cut_short;
};

static void reach(struct survey *survey, uint64_t kind, uint64_t what) {
    uint32_t feature = (uint32_t)hash_pair(kind, what);
    if (!counter_get(&survey->by_empty_tape, feature) && !counter_add(&survey->by_this_tape, feature))
        json_array_append_new(survey->reached, json_integer(feature));
}

static void take_trace(struct survey *survey, const struct channel *channel) {
    const struct result *result = &channel->result;
    for (uint32_t i = 0; i < channel_event_count(channel); i++)
        reach(survey, 0, channel->events[i].site);
    for (uint32_t i = 0; i < channel_conflict_count(channel); i++)
        reach(survey, 1,
              hash_pair(channel->conflicts[i].first.pc.offset, channel->conflicts[i].second.pc.offset));
    for (uint32_t i = 0; i < result->instruction_count && i < MAX_INSTRUCTIONS; i++)
        if (executed_add(&survey->executed, survey->runner.target, channel, &channel->instructions[i]))
            reach(survey, 2, channel->instructions[i].pc.offset);
    survey->is_cut_short |= result->instruction_count >= MAX_INSTRUCTIONS;
}

static bool run_traced(struct survey *survey, const struct plan *plan, enum run_mode mode) {
    struct request request = {.mode = mode, .explain = mode == MODE_TRACE_INSTRUCTIONS};
    struct outcome outcome;
    struct error ignored;
    bool is_whole =
        runner_run(&survey->runner, plan, request, &outcome, &ignored) && outcome.verdict != VERDICT_FAILED;
    if (is_whole)
        take_trace(survey, survey->runner.driver->channel);
    outcome_free(&outcome);
    return is_whole;
}

// A new array. NULL if the tape did not run to its end, or if it had to run a new instruction and did not.
static json_t *trace(struct survey *survey, const struct plan *plan, bool needs_new_code) {
    size_t known = survey->executed.count;
    survey->reached = json_array();
    counter_clear(&survey->by_this_tape);
    if (run_traced(survey, plan, MODE_TRACE_INSTRUCTIONS) &&
        (!needs_new_code || survey->executed.count > known) &&
        (survey->runner.driver->channel->result.thread_count < 2 ||
         run_traced(survey, plan, MODE_TRACE_CONFLICTS)))
        return survey->reached;
    json_decref(survey->reached);
    return NULL;
}

static bool adds_to(struct counter *known, const json_t *features) {
    bool adds = false;
    for (size_t i = 0; i < json_array_size(features); i++)
        adds |= !counter_add(known, (uint64_t)json_integer_value(json_array_get(features, i)));
    return adds;
}

// The tapes that this shard found, and its part of those that every shard started with.
static bool is_ours(const struct task *task, const char *kept, const char *name) {
    char *path = text_format("%s/%s", kept, name);
    bool is_kept = access(path, F_OK) == 0;
    free(path);
    return !is_kept || task_owns(task, name);
}

static bool is_late(const struct survey *survey) {
    return drivers_interrupted || clock_seconds() > survey->deadline;
}

// Adds the tape to the corpus if it runs an instruction that no other did.
static void try_first(struct survey *survey, const struct plan *plan, const char *folder, json_t *tapes) {
    // Where none of the target's own code runs, no tape can add any.
    json_t *features = is_late(survey) || !survey->executed.count ? NULL : trace(survey, plan, true);
    struct error only_a_tape_is_lost;
    char *name = corpus_name(plan);
    if (features && corpus_write(folder, plan, &only_a_tape_is_lost))
        json_object_set(tapes, name, features);
    json_decref(features);
    free(name);
}

static json_t *trace_corpus(struct task *task, struct survey *survey, json_t *notes) {
    char *own = text_format("%s/corpus", task->folder), *kept = store_corpus(task->night, task->job);
    struct corpus corpus = {0};
    corpus_read(&corpus, own);
    json_t *tapes = json_object(), *features = trace(survey, &(struct plan){0}, false);
    adds_to(&survey->by_empty_tape, features);
    json_decref(features);
    survey->deadline = clock_seconds() + fmax(task_seconds_left(task), task->budget * LEAST_PART);
    VEC_EACH (tape, &corpus.tapes) {
        if (!is_ours(task, kept, tape->name) || is_late(survey) ||
            !(features = trace(survey, &tape->plan, false)))
            continue;
        if (!adds_to(&survey->by_any_tape, features)) // Simpler tapes, which are listed, reach all of it.
            json_array_clear(features);
        json_object_set_new(tapes, tape->name, features);
    }
    VEC_EACH (plan, &task->first_faults)
        try_first(survey, plan, own, tapes);
    VEC_EACH (plan, &task->first_switches)
        try_first(survey, plan, own, tapes);
    if (is_late(survey))
        json_array_append_new(notes,
                              json_string("Time ran out before every tape was traced, so the corpus may not "
                                          "be minimal, and some lines that ran may be shown as missed."));
    fprintf(task->night->out, "  traced    %s%s\n",
            count_text((json_int_t)json_object_size(tapes), "tape").text,
            is_late(survey) ? ", until time ran out" : "");
    corpus_free(&corpus);
    free(own);
    free(kept);
    return tapes;
}

bool task_survey(struct task *task, struct error *error) {
    struct driver driver = {0};
    struct survey survey = {
        .runner = {.target = &task->target, .driver = &driver, .symbols = symbols_create(), .jobs = 1}};
    task->target.run_timeout =
        TRACE_SLOWDOWN * (task->target.run_timeout > 0 ? task->target.run_timeout : FALLBACK_TIMEOUT);
    json_t *notes = json_array(), *tapes = trace_corpus(task, &survey, notes);
    driver_stop(&driver);
    if (survey.is_cut_short)
        json_array_append_new(notes,
                              json_string("A run had more instructions than a trace holds, so some lines "
                                          "that ran are shown as missed."));
    json_t *lines =
        executed_lines(&survey.executed, survey.runner.symbols, task->night->config->folder, notes);
    json_t *record =
        json_pack("{si so so so}", "format", SURVEY_FORMAT, "tapes", tapes, "lines", lines, "notes", notes);
    char *path = text_format("%s/survey.json", task->folder);
    bool written = folder_make(task->folder, error) && json_write(path, record, error);
    json_decref(record);
    free(path);
    executed_free(&survey.executed);
    counter_free(&survey.by_empty_tape);
    counter_free(&survey.by_any_tape);
    counter_free(&survey.by_this_tape);
    symbols_free(survey.runner.symbols);
    return written;
}
