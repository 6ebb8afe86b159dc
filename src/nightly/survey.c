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

enum { TRACE_SLOWDOWN = 4, FALLBACK_TIMEOUT = 60, LEAST_TRACE_SECONDS = 2 };
#define LEAST_PART 0.1

struct survey {
    struct runner runner;
    struct executed executed;
    struct counter by_empty_tape, by_any_tape, by_this_tape;
    struct survey_record record;
    struct traced_tape traced; // what this tape reaches, but for what the empty one does
    double deadline;
    long hung; // tapes whose trace was cut off
};

static void reach(struct survey *survey, uint64_t kind, uint64_t what) {
    uint32_t feature = (uint32_t)hash_pair(kind, what);
    if (!counter_get(&survey->by_empty_tape, feature) && !counter_add(&survey->by_this_tape, feature))
        VEC_PUSH(&survey->traced.features, feature);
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
    survey->record.losses.of[LIMIT_SURVEYED_LINES] += result->instruction_count >= MAX_INSTRUCTIONS;
}

static bool run_traced(struct survey *survey, const struct plan *plan, enum run_mode mode) {
    struct request request = {.mode = mode,
                              .explain = mode == MODE_TRACE_INSTRUCTIONS,
                              .seconds = fmax(survey->deadline - clock_seconds(), LEAST_TRACE_SECONDS)};
    struct outcome outcome;
    struct error ignored;
    bool is_whole =
        runner_run(&survey->runner, plan, request, &outcome, &ignored) && outcome.verdict != VERDICT_FAILED;
    bool was_cut_off = survey->runner.driver->ending == ENDED_BY_TIMEOUT;
    survey->hung += was_cut_off;
    if (is_whole || was_cut_off)
        take_trace(survey, survey->runner.driver->channel);
    outcome_free(&outcome);
    return is_whole && !was_cut_off;
}

// False if the tape did not run to its end, or if it had to run a new instruction and did not.
static bool trace(struct survey *survey, const struct plan *plan, bool needs_new_code) {
    size_t known = survey->executed.count;
    survey->traced.features.count = 0;
    counter_clear(&survey->by_this_tape);
    return run_traced(survey, plan, MODE_TRACE_INSTRUCTIONS) &&
           (!needs_new_code || survey->executed.count > known) &&
           (survey->runner.driver->channel->result.thread_count < 2 ||
            run_traced(survey, plan, MODE_TRACE_CONFLICTS));
}

static bool adds_to(struct counter *known, const struct traced_tape *traced) {
    bool adds = false;
    VEC_EACH (feature, &traced->features)
        adds |= !counter_add(known, (uint64_t)*feature);
    return adds;
}

// Takes the name.
static void record_trace(struct survey *survey, char *name) {
    survey->traced.name = name;
    VEC_PUSH(&survey->record.tapes, survey->traced);
    survey->traced = (struct traced_tape){0};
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
static void try_first(struct survey *survey, const struct plan *plan, const char *folder) {
    struct error only_a_tape_is_lost;
    // Where none of the target's own code runs, no tape can add any.
    if (!is_late(survey) && survey->executed.count && trace(survey, plan, true) &&
        corpus_write(folder, plan, &only_a_tape_is_lost))
        record_trace(survey, corpus_name(plan));
}

static void trace_corpus(struct task *task, struct survey *survey) {
    char *own = text_format("%s/corpus", task->folder), *kept = store_corpus(task->night, task->job);
    struct corpus corpus = {0};
    corpus_read(&corpus, own);
    // The empty tape gives most of the coverage, so it may take as long again as the job had.
    survey->deadline = clock_seconds() + fmin(task->target.run_timeout, task->budget);
    if (trace(survey, &(struct plan){0}, false))
        adds_to(&survey->by_empty_tape, &survey->traced);
    survey->deadline = clock_seconds() + fmax(task_seconds_left(task), task->budget * LEAST_PART);
    VEC_EACH (tape, &corpus.tapes) {
        if (!is_ours(task, kept, tape->name) || is_late(survey) || !trace(survey, &tape->plan, false))
            continue;
        if (!adds_to(&survey->by_any_tape,
                     &survey->traced)) // Simpler tapes, which are listed, reach all of it.
            survey->traced.features.count = 0;
        record_trace(survey, xstrdup(tape->name));
    }
    VEC_EACH (plan, &task->first_faults)
        try_first(survey, plan, own);
    VEC_EACH (plan, &task->first_switches)
        try_first(survey, plan, own);
    if (survey->hung)
        VEC_PUSH(&survey->record.notes, text_format("The trace of %s did not end in time, and may have hung.",
                                                    count_text(survey->hung, "tape").text));
    if (is_late(survey))
        words_add(&survey->record.notes, "Time ran out before every tape was traced, so the corpus may not "
                                         "be minimal, and some lines that ran may be shown as missed.");
    fprintf(task->night->out, "  traced    %s%s\n", count_text((long)survey->record.tapes.count, "tape").text,
            is_late(survey) ? ", until time ran out" : "");
    corpus_free(&corpus);
    free(own);
    free(kept);
}

bool task_survey(struct task *task, struct error *error) {
    struct driver driver = {0};
    struct survey survey = {
        .runner = {.target = &task->target, .driver = &driver, .symbols = symbols_create(), .jobs = 1},
        .record.losses = task->losses};
    task->target.run_timeout =
        TRACE_SLOWDOWN * (task->target.run_timeout > 0 ? task->target.run_timeout : FALLBACK_TIMEOUT);
    trace_corpus(task, &survey);
    driver_stop(&driver);
    executed_lines(&survey.executed, survey.runner.symbols, task->night->config->folder, &survey.record);
    char *path = text_format("%s/survey.json", task->folder);
    bool written = folder_make(task->folder, error) &&
                   schema_write_file(&survey_record_schema, &survey.record, path, SURVEY_FORMAT, error);
    free(path);
    schema_free(&survey_record_schema, &survey.record);
    VEC_FREE(&survey.traced.features);
    executed_free(&survey.executed);
    counter_free(&survey.by_empty_tape);
    counter_free(&survey.by_any_tape);
    counter_free(&survey.by_this_tape);
    symbols_free(survey.runner.symbols);
    return written;
}
