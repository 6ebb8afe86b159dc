// A batch from start to end: loading it, and running each test once to see what it reaches.
#include "suite/suite_state.h"

#include "finding/case.h"
#include "util/clock.h"
#include "util/text.h"

#include <math.h>

#define LONGEST_FIRST_RUN 600.0 // seconds, for a test that has no time limit

struct suite *suite_create(const struct suite_options *options) {
    struct suite *suite = xalloc(sizeof *suite);
    suite->options = *options;
    suite->drivers = xalloc((size_t)options->jobs * sizeof *suite->drivers);
    suite->symbols = symbols_create();
    return suite;
}

void suite_free(struct suite *suite) {
    suite_stop_drivers(suite);
    target_free(&suite->loaded);
    json_decref(suite->loaded_as);
    struct counter *counters[] = {&suite->covered, &suite->allocations_covered, &suite->known,
                                  &suite->places.tried, &suite->places.failing};
    for (size_t i = 0; i < COUNT_OF(counters); i++)
        counter_free(counters[i]);
    findings_free(&suite->causes);
    symbols_free(suite->symbols);
    free(suite->drivers);
    free(suite);
}

void suite_add_known(struct suite *suite, const char *signature, const char *case_folder) {
    struct error ignored; // The signature alone still tells most repeats.
    struct finding *finding = case_read_finding(case_folder, &ignored);
    counter_add(&suite->known, hash_text(signature));
    if (finding)
        VEC_PUSH(&suite->causes, finding);
}

double suite_seconds_spent(const struct suite *suite) {
    return clock_seconds() - suite->began - suite->confirming_seconds;
}

bool suite_is_over(const struct suite *suite) {
    long most_failures = suite->batch->most_failures;
    return drivers_interrupted || (most_failures && suite->failures >= most_failures);
}

void suite_give_up_on(struct suite *suite, const struct suite_test *test, const char *problem) {
    suite_give_result(suite, test, &(struct test_result){TEST_NOT_TESTED, .problem = problem});
}

const char suite_out_of_time[] = "the suite's time ran out first";

// Runs the empty tape, and queues the test unless that alone takes all of its time.
static void survey(struct suite *suite, const struct suite_test *test, struct queue *queue) {
    struct driver *driver = &suite->drivers[0];
    double left = suite->batch->most_seconds - suite_seconds_spent(suite);
    suite->loaded.run_timeout = fmin(fmin(test->seconds, left), LONGEST_FIRST_RUN);
    driver->selection = test->selection;
    driver_begin_run(driver, &(struct plan){0}, (struct request){0});
    while (driver->state == DRIVER_RUNNING && !drivers_interrupted)
        drivers_wait(driver, 1, 1);
    if (driver->ending == ENDED_BY_TIMEOUT) {
        char *problem = text_format("one run takes longer than its %.3g s", suite->loaded.run_timeout);
        suite_give_up_on(suite, test, left < test->seconds ? suite_out_of_time : problem);
        free(problem);
    } else if (!drivers_interrupted) {
        struct entry entry = {test};
        reach_read(&entry.reach, driver->channel, driver->seconds);
        VEC_PUSH(queue, entry);
    }
}

// With no driver to share, a first look at each test would cost as much as its search.
static void search_unshared(struct suite *suite, const struct suite_test *test, size_t tests_left) {
    const struct batch *batch = suite->batch;
    double share = (batch->seconds - suite_seconds_spent(suite)) / (double)tests_left;
    suite_search_test(
        suite, test,
        (struct test_budget){fmin(share, test->seconds), test->runs, .levers = batch->target.levers});
}

static void load(struct suite *suite, struct target *target) {
    json_t *wanted = target_to_json(target);
    if (!json_equal(wanted, suite->loaded_as)) {
        suite_stop_drivers(suite);
        target_free(&suite->loaded);
        target_copy(&suite->loaded, target);
        suite->cannot_share = false;
    }
    json_decref(suite->loaded_as);
    suite->loaded_as = wanted;
    suite_warm_drivers(suite);
}

double suite_search(struct suite *suite, struct batch *batch) {
    double began = clock_seconds();
    suite->batch = batch;
    load(suite, &batch->target);
    suite->began = clock_seconds();
    batch->most_seconds -= suite->began - began; // A share is for searching, but the limit holds for all.
    batch->seconds = fmin(batch->seconds, batch->most_seconds);
    suite->confirming_seconds = 0;
    suite->failures = 0;
    struct queue queue = {0};
    double halfway = batch->seconds / 2;
    for (size_t i = 0; i < batch->tests.count && !suite_is_over(suite); i++) {
        if (suite_seconds_spent(suite) >= batch->most_seconds)
            suite_give_up_on(suite, &batch->tests.items[i], suite_out_of_time);
        else if (suite_warm_drivers(suite))
            survey(suite, &batch->tests.items[i], &queue);
        else
            search_unshared(suite, &batch->tests.items[i], batch->tests.count - i);
        // First runs must not take all of the time. Those made so far get half of what is left.
        if (suite_seconds_spent(suite) > halfway && i + 1 < batch->tests.count) {
            queue_search(suite, &queue, (suite_seconds_spent(suite) + batch->seconds) / 2);
            halfway = (suite_seconds_spent(suite) + batch->seconds) / 2;
        }
    }
    queue_search(suite, &queue, batch->seconds);
    return suite->confirming_seconds;
}
