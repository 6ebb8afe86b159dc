// The pytest plugin's way to a suite. Requests and answers are lines of JSON, on stdin and stdout. They are
// never stored, and the plugin is installed with this command, so they have no version.
//
//   {"known": SIGNATURE, "case": PATH}  The answer has "suppressed": REASON if the config names this failure.
//   {"tests": [...], ...}               A batch; see read_batch(). Each test is answered by answer_test().
//
// The last answer to each request has "done".
#include "suite/suite.h"
#include "cli/commands.h"
#include "cli/options.h"
#include "exec/driver.h"
#include "nightly/config.h"
#include "util/text.h"

#include <math.h>

struct server {
    struct target common; // what the command line says of every batch's target
    struct config config;
    long jobs;
};

static const char *reason_to_suppress(const struct server *server, const char *signature) {
    const struct settings_block *suppression = config_suppression(&server->config, signature);
    return suppression ? setting_text(suppression, KEY_REASON) : NULL;
}

static bool is_suppressed(const char *signature, void *context) {
    return reason_to_suppress(context, signature);
}

// Takes the value.
static void answer(json_t *value) {
    json_dumpf(value, stdout, JSON_COMPACT);
    putchar('\n');
    fflush(stdout);
    json_decref(value);
}

static void add_search(json_t *object, const struct server *server, const struct test_result *result) {
    const struct campaign_summary *summary = result->summary;
    uint32_t fired = 0, waiting = result->levers_left_out; // `waiting`: for a budget that ended first
    for (enum lever lever = 0; lever < LEVER_COUNT; lever++)
        if (summary->progress.fired[lever])
            fired |= LEVER_BIT(lever);
        else if (summary->progress.chances[lever] && !summary->is_exhausted)
            waiting |= LEVER_BIT(lever) & summary->levers;
    json_t *suppressed = json_object();
    VEC_EACH (signature, &result->suppressed)
        json_object_set_new(suppressed, *signature, json_text(reason_to_suppress(server, *signature)));
    json_object_update_new(object,
                           json_pack("{so so so so so sI}", "result", campaign_summary_to_json(summary),
                                     "fired", levers_to_json(fired), "waiting", levers_to_json(waiting),
                                     "repeats", words_to_json(&result->repeats), "suppressed", suppressed,
                                     "unconfirmed", (json_int_t)summary->unconfirmed));
}

// A test that adds nothing has neither "result" nor "problem".
static void answer_test(size_t index, const struct test_result *result, void *context) {
    json_t *object = json_pack("{sI sb sb}", "test", (json_int_t)index, "fails", result->fails,
                               "always_fails", result->always_fails);
    if (result->ending == TEST_SEARCHED)
        add_search(object, context, result);
    else if (result->ending == TEST_NOT_TESTED)
        json_object_set_new(object, "problem", json_text(result->problem));
    answer(object);
}

static void batch_free(struct batch *batch) {
    VEC_EACH (test, &batch->tests) {
        free(test->label);
        free(test->out);
        free(test->selection);
        words_free(&test->args);
    }
    VEC_FREE(&batch->tests);
    target_free(&batch->target);
}

// A time or a count that is null has no limit.
static bool read_batch(struct batch *batch, const struct server *server, const json_t *request,
                       struct error *error) {
    const char *faults = json_get_text(request, "faults", NULL);
    *batch = (struct batch){.seconds = json_get_number(request, "seconds", INFINITY),
                            .most_seconds = json_get_number(request, "most_seconds", INFINITY),
                            .most_failures = (long)json_get_integer(request, "most_failures", 0)};
    target_copy(&batch->target, &server->common);
    words_from_json(&batch->target.args, json_object_get(request, "args"));
    words_from_json(&batch->target.focus, json_object_get(request, "focus"));
    size_t index;
    const json_t *given;
    json_array_foreach (json_object_get(request, "tests"), index, given) {
        struct suite_test test = {.label = xstrdup(json_get_text(given, "label", "")),
                                  .out = xstrdup(json_get_text(given, "out", "jostle-out")),
                                  .selection = xstrdup(json_get_text(given, "selection", "")),
                                  .seconds = json_get_number(given, "seconds", INFINITY),
                                  .runs = (long)json_get_integer(given, "runs", 0),
                                  .is_required = json_is_true(json_object_get(given, "required"))};
        words_from_json(&test.args, json_object_get(given, "args"));
        VEC_PUSH(&batch->tests, test);
    }
    batch->target.levers = faults ? 0 : levers_by_default();
    return (!faults || levers_parse(faults, &batch->target, error)) &&
           sanitizer_parse(json_get_text(request, "sanitizer", "none"), &batch->target.sanitizer, error) &&
           target_check(&batch->target, error);
}

static bool take_request(struct suite *suite, const struct server *server, const json_t *request,
                         struct error *error) {
    const char *known = json_get_text(request, "known", NULL);
    if (known) {
        suite_add_known(suite, known, json_get_text(request, "case", ""));
        answer(
            json_pack("{sb so}", "done", true, "suppressed", json_text(reason_to_suppress(server, known))));
        return true;
    }
    struct batch batch;
    bool is_valid = read_batch(&batch, server, request, error);
    double confirming_seconds = is_valid ? suite_search(suite, &batch) : 0;
    if (is_valid && !drivers_interrupted)
        answer(json_pack("{sb sf}", "done", true, "confirming_seconds", confirming_seconds));
    batch_free(&batch);
    return is_valid;
}

static bool serve(struct server *server, struct error *error) {
    struct suite *suite =
        suite_create(&(struct suite_options){server->jobs, is_suppressed, answer_test, server});
    char *line = NULL;
    size_t capacity = 0;
    bool works = true;
    drivers_catch_signals();
    while (works && !drivers_interrupted && getline(&line, &capacity, stdin) > 0) {
        json_error_t problem;
        json_t *request = json_loads(line, 0, &problem);
        works = request ? take_request(suite, server, request, error)
                        : fail(error, "a request is not JSON: %s", problem.text);
        json_decref(request);
    }
    free(line);
    suite_free(suite);
    return works;
}

int command_suite(int argc, char **argv) {
    struct server server = {.jobs = 1};
    const char *python = NULL, *config = NULL;
    long seed = 0;
    const struct option table[] = {
        {"--python", "PATH", "the interpreter", .text = &python},
        {"--seed", "N", "of every search (default: 0)", .count = &seed},
        {"--jobs", "N", "runs of one test at a time (default: 1)", .count = &server.jobs},
        {"--config", "FILE", "a jostle.yaml, for its suppressions", .text = &config},
        {0},
    };
    const struct usage usage = {"suite [OPTIONS] FILE.py:FUNCTION",
                                "Searches the tests that the pytest plugin names on standard input. To use "
                                "it, run: pytest --jostle",
                                table};
    struct operands operands;
    struct error error;
    int status;
    if (!options_parse(&usage, argc, argv, &operands, &status))
        return status;
    if (operands.count != 1)
        return usage_error("this command serves the pytest plugin; run: pytest --jostle");
    if (!jobs_check(server.jobs, &error))
        return usage_error("%s", error.text);
    target_set_file(&server.common, operands.words[0]);
    server.common.python = xstrdup(python);
    server.common.seed = (uint64_t)seed;
    server.common.memory_limit = target_default_memory(server.jobs);
    // Checking it now fixes the clock and the limits, so that two batches can be told to have one target.
    bool works = target_check(&server.common, &error) &&
                 (!config || config_read_suppressions(&server.config, config, &error)) &&
                 serve(&server, &error);
    config_free(&server.config);
    target_free(&server.common);
    return works ? EXIT_CLEAN : usage_error("%s", error.text);
}
