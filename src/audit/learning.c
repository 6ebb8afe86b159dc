// The runs in which the interpreter finds calls that work (python/jostle/audit/learn.py). Any call may crash
// or hang, so a run writes down what it learns as it goes, and the next one carries on from there.
#include "audit/audit_state.h"

#include "util/clock.h"
#include "util/text.h"

#include <glib.h>
#include <poll.h>
#include <string.h>
#include <time.h>

enum {
    // A run begins by reading the journal, so the longer that is, the more calls the run makes.
    LEAST_CALLS = 1500,
    JOURNAL_BYTES_PER_CALL = 80,
    MOST_BARREN_RUNS = 5,
    RUNS_IN_THE_TIME = 15,
    LONGEST_RUN = 20, // processor seconds
};
// These two are processor seconds, so that a busy machine learns the same calls.
#define LONGEST_CALL 0.3
#define LONGEST_TASK 4.0    // between calls, as in a test of the package's
#define PATIENCE 5          // times as long by the clock, for a call that waits
#define LONGEST_SET_UP 20.0 // of a run, before its first call
#define WAIT_SECONDS 0.05

bool learning_is_aside(const struct audit *audit) {
    return audit->options.jobs > 1 && !audit->options.runs;
}

static bool start_driver(struct audit *audit) {
    struct learning *learning = &audit->learning;
    if (!learning->target.path) {
        survey_make_target(audit, &learning->target, "learn");
        json_t *survey = json_copy(audit->survey);
        json_object_del(survey, "files");
        VEC_PUSH(&learning->target.args, json_dumps(survey, JSON_COMPACT));
        words_extend(&learning->target.args, audit->options.tests);
        json_decref(survey);
    }
    runs_take_coverage(audit, &learning->driver);
    driver_stop(&learning->driver);
    if (!driver_start(&learning->driver, &learning->target, 0, &audit->problem) ||
        !driver_await_ready(&learning->driver, &audit->problem))
        return false;
    for (size_t i = 0; i < COVERAGE_WORDS; i++)
        if (audit->coverage[i])
            learning->driver.channel->exchange.coverage[i] = audit->coverage[i];
    return true;
}

static void begin_run(struct audit *audit) {
    struct learning *learning = &audit->learning;
    if (learning->driver.state == DRIVER_STOPPED && !start_driver(audit)) {
        audit->is_broken = !drivers_interrupted;
        learning->is_over = true;
        return;
    }
    // What a run learns is raced only once it has ended.
    int seconds =
        audit->options.runs ? 0 : (int)CLAMP(audit->options.seconds / RUNS_IN_THE_TIME, 1, LONGEST_RUN);
    char *question = text_format("{\"calls\": %zu, \"seconds\": %d, \"is_first\": %d}\n%s",
                                 LEAST_CALLS + learning->journal->len / JOURNAL_BYTES_PER_CALL, seconds,
                                 !learning->has_begun, learning->journal->str);
    if (strlen(question) < MAX_QUESTION) {
        runs_ask(&learning->driver, question);
        driver_begin_run(&learning->driver, &(struct plan){0},
                         (struct request){.mode = MODE_TRACE_INSTRUCTIONS, .trace.is_of_calls = true});
    } else {
        audit_losses(audit)->of[LIMIT_QUESTION]++;
        learning->is_over = true;
    }
    learning->has_begun = true;
    learning->calls_seen = 0;
    learning->looked_at = clock_seconds();
    free(question);
}

static void suspect_call(struct audit *audit, const char *name, const char *call,
                         const struct outcome *outcome) {
    struct use *use = xalloc(sizeof *use);
    *use = (struct use){table_callable(&audit->summary.table, name), .text = xstrdup(call),
                        .hash = hash_text(call)};
    VEC_PUSH(&audit->crashing_calls, use);
    if (audit_owns(audit, hash_text(name)))
        suspects_add(audit, &(struct program){PROGRAM_ALONE, {use}}, &(struct plan){0}, outcome->signature,
                     outcome->report.kind_id);
}

// Notes the call in which the run ended, so that no later run makes it.
static void blame_last_call(struct audit *audit, const struct outcome *outcome) {
    const struct exchange *exchange = &audit->learning.driver.channel->exchange;
    char *name = text_format("%.*s", (int)sizeof exchange->run.call, exchange->run.call),
         *call = strchr(name, '\n');
    if (call) {
        *call++ = '\0';
        bool hangs = kind_has(outcome->report.kind_id, KIND_IS_HANG);
        char *how = hangs ? xstrdup("it hangs, or takes too long")
                          : text_format("it ends the process: %.150s",
                                        outcome->report.message ? outcome->report.message : "exit");
        json_t *record = json_pack("{so so so sb}", "broke", json_text(name), "call", json_text(call), "how",
                                   json_text(how), "hangs", hangs);
        char *line = json_dumps(record, JSON_ENSURE_ASCII);
        text_append(&line, "\n");
        journal_add(audit, line, true);
        if (*call && runs_is_suspect(outcome))
            suspect_call(audit, name, call, outcome);
        json_decref(record);
        free(line);
        free(how);
    }
    free(name);
}

static void finish_run(struct audit *audit) {
    struct learning *learning = &audit->learning;
    struct driver *driver = &learning->driver;
    struct outcome outcome;
    size_t known = learning->journal->len;
    char *answer = runs_answer(driver);
    outcome_judge(&outcome, driver, audit->symbols);
    audit->summary.record.runs++;
    audit_losses(audit)->of[LIMIT_ANSWER] += driver->channel->result.losses.of[LIMIT_ANSWER];
    journal_add(audit, answer, true);
    if (!driver->channel->result.returned && !driver->channel->exchange.run.should_end)
        blame_last_call(audit, &outcome);
    learning->barren_runs = learning->journal->len == known ? learning->barren_runs + 1 : 0;
    if (learning->barren_runs == MOST_BARREN_RUNS && !learning->is_over) {
        char *output = driver_output(driver);
        audit_note(audit, "Learning ended early, since its runs keep failing: %.200s %.600s",
                   outcome.report.message ? outcome.report.message : driver->channel->abilities.problem,
                   output);
        learning->is_over = true;
        free(output);
    }
    if (outcome.verdict == VERDICT_LOST || learning->is_over) {
        runs_take_coverage(audit, driver);
        driver_stop(driver);
    }
    outcome_free(&outcome);
    free(answer);
}

static double cpu_seconds_of(pid_t pid) {
    clockid_t clock;
    struct timespec used;
    return pid > 0 && clock_getcpuclockid(pid, &clock) == 0 && clock_gettime(clock, &used) == 0
               ? (double)used.tv_sec + (double)used.tv_nsec / 1e9
               : 0;
}

// Waits for the run for a moment, and ends it if one call takes too long.
static void look_at_run(struct audit *audit, double seconds) {
    struct learning *learning = &audit->learning;
    struct driver *driver = &learning->driver;
    const struct exchange *exchange = &driver->channel->exchange;
    size_t length = strnlen(exchange->run.call, sizeof exchange->run.call);
    double longest = length && exchange->run.call[length - 1] == '\n' ? LONGEST_TASK : LONGEST_CALL,
           now = clock_seconds(), cpu_seconds = cpu_seconds_of(exchange->run.pid);
    uint32_t calls = exchange->run.calls_announced;
    if (calls != learning->calls_seen) {
        learning->looked_at = now;
        learning->cpu_seconds = cpu_seconds;
    }
    learning->calls_seen = calls;
    driver->channel->exchange.run.should_end = audit_is_over(audit);
    if (now - learning->looked_at > (calls ? PATIENCE * longest : LONGEST_SET_UP) ||
        (calls && cpu_seconds - learning->cpu_seconds > longest))
        driver->breach->deadline = now;
    if ((seconds > 0 || poll(&(struct pollfd){driver->socket, POLLIN, 0}, 1, 0) > 0) &&
        drivers_wait(driver, 1, WAIT_SECONDS))
        finish_run(audit);
}

void learning_attend(struct audit *audit) {
    struct learning *learning = &audit->learning;
    if (!learning_is_aside(audit))
        return;
    if (learning->driver.state == DRIVER_RUNNING)
        look_at_run(audit, 0);
    if (learning->driver.state != DRIVER_RUNNING && !learning->is_over && !audit_is_over(audit))
        begin_run(audit);
}

bool learning_work(struct audit *audit) {
    struct learning *learning = &audit->learning;
    if (learning->is_over || learning_is_aside(audit))
        return false;
    begin_run(audit);
    while (learning->driver.state == DRIVER_RUNNING && !drivers_interrupted) {
        look_at_run(audit, WAIT_SECONDS);
        audit_attend(audit);
    }
    return true;
}

void learning_stop(struct audit *audit) {
    struct driver *driver = &audit->learning.driver;
    if (driver->state == DRIVER_RUNNING) {
        char *answer = runs_answer(driver);
        journal_add(audit, answer, true);
        free(answer);
    }
    runs_take_coverage(audit, driver);
    driver_stop(driver);
}
