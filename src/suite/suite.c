// Sharing a batch's time. Each test is first run once with nothing injected. Those that reach the most for
// their cost are searched first, each for a time in proportion to what it adds to the ones before it.
#include "suite/suite_state.h"

#include "suite/reach.h"
#include "util/clock.h"
#include "util/text.h"

#include <math.h>

#define LONGEST_FIRST_RUN 600.0 // seconds, for a test that has no time limit

// Finalizing an interpreter that holds a whole suite takes as long as ten runs.
enum { RUNS_TO_AFFORD_SHUTDOWN = 100 };

// A test whose first run has been made, and which waits for its search.
struct entry {
    const struct suite_test *test;
    struct reach reach;
    bool is_promising;
    long runs_wanted;
    double seconds_wanted;
};

struct queue {
    struct entry *items;
    size_t count, capacity;
};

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
    struct counter *counters[] = {&suite->covered, &suite->known, &suite->places.tried,
                                  &suite->places.failing};
    for (size_t i = 0; i < COUNT_OF(counters); i++)
        counter_free(counters[i]);
    symbols_free(suite->symbols);
    free(suite->drivers);
    free(suite);
}

void suite_add_known(struct suite *suite, const char *signature) {
    counter_add(&suite->known, hash_text(signature));
}

static double seconds_spent(const struct suite *suite) {
    return clock_seconds() - suite->began - suite->confirming_seconds;
}

static bool is_over(const struct suite *suite) {
    long most_failures = suite->batch->most_failures;
    return drivers_interrupted || (most_failures && suite->failures >= most_failures);
}

static void give_up_on(struct suite *suite, const struct suite_test *test, const char *problem) {
    suite_give_result(suite, test, &(struct test_result){TEST_NOT_TESTED, .problem = problem});
}

static const char out_of_time[] = "the suite's time ran out first";

// Runs the empty tape, and queues the test unless that alone takes all of its time.
static void survey(struct suite *suite, const struct suite_test *test, struct queue *queue) {
    struct driver *driver = &suite->drivers[0];
    double left = suite->batch->most_seconds - seconds_spent(suite);
    suite->loaded.run_timeout = fmin(fmin(test->seconds, left), LONGEST_FIRST_RUN);
    driver->selection = test->selection;
    driver_begin_run(driver, &(struct plan){0}, (struct request){0});
    while (driver->state == DRIVER_RUNNING && !drivers_interrupted)
        drivers_wait(driver, 1, 1);
    if (driver->ending == ENDED_BY_TIMEOUT) {
        char *problem = text_format("one run takes longer than its %.3g s", suite->loaded.run_timeout);
        give_up_on(suite, test, left < test->seconds ? out_of_time : problem);
        free(problem);
    } else if (!drivers_interrupted) {
        struct entry entry = {test};
        reach_read(&entry.reach, driver->channel, driver->seconds);
        VEC_PUSH(queue, entry);
    }
}

static int by_yield(const void *first, const void *second) {
    const struct entry *one = first, *other = second;
    double difference = reach_yield(&other->reach) - reach_yield(&one->reach);
    return difference != 0 ? (difference > 0) - (difference < 0) : one->test > other->test ? 1 : -1;
}

static int promising_first(const void *first, const void *second) {
    const struct entry *one = first, *other = second;
    return one->is_promising != other->is_promising ? other->is_promising - one->is_promising
                                                    : by_yield(first, second);
}

// Orders the tests, and works out what each wants. Returns the seconds that the promising ones want in all.
static double plan_searches(const struct suite *suite, struct entry *entries, size_t count) {
    struct counter covered = {0};
    double seconds_wanted = 0;
    qsort(entries, count, sizeof *entries, by_yield);
    for (struct entry *entry = entries; entry < entries + count; entry++) {
        struct novelty novelty =
            reach_cover(&entry->reach, &suite->covered, &covered, &suite->places.failing);
        if (entry->test->is_required)
            novelty = (struct novelty){entry->reach.call_paths.count + 1, entry->reach.sites.count};
        entry->is_promising = reach_is_promising(&entry->reach, novelty);
        entry->runs_wanted = reach_runs_wanted(&entry->reach, novelty);
        entry->seconds_wanted = fmin((double)entry->runs_wanted * entry->reach.seconds, entry->test->seconds);
        seconds_wanted += entry->is_promising ? entry->seconds_wanted : 0;
    }
    qsort(entries, count, sizeof *entries, promising_first);
    counter_free(&covered);
    return seconds_wanted;
}

// `share`: the test's part of the time that is left.
static void search_entry(struct suite *suite, const struct entry *entry, double share) {
    const struct suite_test *test = entry->test;
    double least = LEAST_TEST_RUNS * entry->reach.seconds,
           left = suite->batch->most_seconds - seconds_spent(suite);
    // A race's damage takes many forms, so searching on after one would mostly find it again.
    struct test_budget budget = {fmin(fmin(fmax(share, least), left), test->seconds), test->runs,
                                 .keep_going = !entry->reach.has_threads && !suite->batch->most_failures};
    budget.faults_only = !test->is_required && !entry->reach.has_threads && !entry->reach.draws_data;
    budget.skips_shutdown =
        budget.faults_only && (!entry->is_promising || budget.seconds < RUNS_TO_AFFORD_SHUTDOWN * entry->reach.seconds);
    if (!entry->is_promising && !(0 < budget.runs && budget.runs < entry->runs_wanted))
        budget.runs = entry->runs_wanted;
    if (!entry->is_promising && (!entry->runs_wanted || fmin(share, left) < least)) {
        suite_give_result(suite, test, &(struct test_result){TEST_ADDS_NOTHING});
    } else if (left < 2 * entry->reach.seconds) {
        give_up_on(suite, test, out_of_time);
    } else {
        suite_search_test(suite, test, budget);
        reach_cover(&entry->reach, &(struct counter){0}, &suite->covered, &suite->places.failing);
    }
}

// The promising tests share the time until `end`. The others have only what those leave.
static void search_queue(struct suite *suite, struct queue *queue, double end) {
    size_t failing_paths = SIZE_MAX;
    double seconds_wanted = 0;
    for (size_t i = 0; i < queue->count && !is_over(suite); i++) {
        if (failing_paths != suite->places.failing.count) { // Every test that has such a path is worth a try.
            failing_paths = suite->places.failing.count;
            seconds_wanted = plan_searches(suite, queue->items + i, queue->count - i);
        }
        const struct entry *entry = &queue->items[i];
        double left = end - seconds_spent(suite);
        search_entry(suite, entry,
                     entry->is_promising ? left * entry->seconds_wanted / seconds_wanted : left);
        seconds_wanted -= entry->is_promising ? entry->seconds_wanted : 0;
    }
    VEC_EACH (entry, queue)
        reach_free(&entry->reach);
    VEC_FREE(queue);
}

// With no driver to share, a first look at each test would cost as much as its search.
static void search_unshared(struct suite *suite, const struct suite_test *test, size_t tests_left) {
    const struct batch *batch = suite->batch;
    double share = (batch->seconds - seconds_spent(suite)) / (double)tests_left;
    suite_search_test(suite, test, (struct test_budget){fmin(share, test->seconds), test->runs});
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
    for (size_t i = 0; i < batch->tests.count && !is_over(suite); i++) {
        if (seconds_spent(suite) >= batch->most_seconds)
            give_up_on(suite, &batch->tests.items[i], out_of_time);
        else if (suite_warm_drivers(suite))
            survey(suite, &batch->tests.items[i], &queue);
        else
            search_unshared(suite, &batch->tests.items[i], batch->tests.count - i);
        // First runs must not take all of the time. Those made so far get half of what is left.
        if (seconds_spent(suite) > halfway && i + 1 < batch->tests.count) {
            search_queue(suite, &queue, (seconds_spent(suite) + batch->seconds) / 2);
            halfway = (seconds_spent(suite) + batch->seconds) / 2;
        }
    }
    search_queue(suite, &queue, batch->seconds);
    return suite->confirming_seconds;
}
