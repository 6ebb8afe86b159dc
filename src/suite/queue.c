// Sharing time among the tests whose first run has been made. Those that reach the most for their cost come
// first. A first pass fails an allocation on each new call path, since that is what finds most for a run. In
// the second, each test has every lever, for a time in proportion to what it adds to the ones before it.
#include "suite/suite_state.h"

#include <math.h>

#define FIRST_PASS_SHARE 0.6 // at most; tests with threads have only the second
// Finalizing an interpreter that holds a whole suite takes as long as ten runs.
enum { RUNS_TO_AFFORD_SHUTDOWN = 100 };

static int by_yield(const void *first, const void *second) {
    const struct entry *one = first, *other = second;
    double difference = reach_yield(&other->reach) - reach_yield(&one->reach);
    return difference != 0 ? (difference > 0) - (difference < 0) : one->test > other->test ? 1 : -1;
}

// Tests with threads have had no first pass, so they are not to be the ones that time runs out on.
static int by_urgency(const void *first, const void *second) {
    const struct entry *one = first, *other = second;
    int difference =
        (other->is_promising + other->reach.has_threads) - (one->is_promising + one->reach.has_threads);
    return difference ? difference : by_yield(first, second);
}

// Otherwise the search needs no traces and no random schedules or data.
static bool needs_every_strategy(const struct entry *entry) {
    return entry->test->is_required || entry->reach.has_threads || entry->reach.draws_data;
}

// Searches with what the test's own limits have left, if that is less than the budget.
static void search_entry(struct suite *suite, struct entry *entry, struct test_budget budget) {
    const struct suite_test *test = entry->test;
    double left = suite->batch->most_seconds - suite_seconds_spent(suite);
    budget.seconds = fmin(fmin(budget.seconds, left), test->seconds - entry->used.seconds);
    if (test->runs && (!budget.runs || budget.runs > test->runs - entry->used.runs))
        budget.runs = test->runs - entry->used.runs;
    // A race's damage takes many forms, so searching on after one would mostly find it again.
    budget.keep_going = !entry->reach.has_threads && !suite->batch->most_failures;
    budget.faults_only = !needs_every_strategy(entry);
    struct test_usage usage = suite_search_test(suite, test, budget);
    entry->used.runs += usage.runs;
    entry->used.seconds += usage.seconds;
    // A campaign starts with the empty tape, so one run is of no use.
    entry->used.is_done = usage.is_done || (test->runs && test->runs - entry->used.runs < 2) ||
                          test->seconds - entry->used.seconds < 2 * entry->reach.seconds;
}

static void fail_new_allocations(struct suite *suite, struct queue *queue, double end) {
    qsort(queue->items, queue->count, sizeof *queue->items, by_yield);
    VEC_EACH (entry, queue) {
        if (suite_is_over(suite) || (entry > queue->items && suite_seconds_spent(suite) > end))
            return;
        if (needs_every_strategy(entry) || entry->reach.has_failed)
            continue;
        long runs = reach_allocation_runs(reach_cover(&entry->reach, &suite->allocations_covered,
                                                      &suite->allocations_covered, &suite->places.failing));
        if (runs)
            search_entry(suite, entry,
                         (struct test_budget){INFINITY, runs, .levers = LEVER_BIT(LEVER_ALLOC)});
    }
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
        if (entry->used.runs) // The first pass has tried them.
            novelty.failing_paths = 0;
        entry->is_promising = reach_is_promising(&entry->reach, novelty);
        entry->runs_wanted = entry->used.is_done ? 0 : reach_runs_wanted(&entry->reach, novelty);
        entry->seconds_wanted = fmin((double)entry->runs_wanted * entry->reach.seconds, entry->test->seconds);
        seconds_wanted += entry->is_promising ? entry->seconds_wanted : 0;
    }
    qsort(entries, count, sizeof *entries, by_urgency);
    counter_free(&covered);
    return seconds_wanted;
}

// `share`: the test's part of the time that is left.
static void try_every_lever(struct suite *suite, struct entry *entry, double share) {
    const struct target *target = &suite->batch->target;
    double least = LEAST_TEST_RUNS * entry->reach.seconds,
           left = suite->batch->most_seconds - suite_seconds_spent(suite);
    bool is_worthwhile = entry->runs_wanted && (entry->is_promising || fmin(share, left) >= least);
    if (is_worthwhile && left >= 2 * entry->reach.seconds) {
        struct test_budget budget = {fmax(share, least), entry->is_promising ? 0 : entry->runs_wanted,
                                     .levers = target->levers};
        bool is_short =
            !entry->is_promising || budget.seconds < RUNS_TO_AFFORD_SHUTDOWN * entry->reach.seconds;
        if (is_short && !needs_every_strategy(entry))
            budget.levers &= ~LEVER_BIT(LEVER_SHUTDOWN) | target->named_levers;
        search_entry(suite, entry, budget);
        reach_cover(&entry->reach, &suite->covered, &suite->covered, &suite->places.failing);
    } else if (entry->used.runs || entry->used.is_done) {
        return;
    } else if (is_worthwhile) {
        suite_give_up_on(suite, entry->test, suite_out_of_time);
    } else {
        suite_give_result(suite, entry->test, &(struct test_result){TEST_ADDS_NOTHING});
    }
}

// The promising tests share the time. The others have only what those leave.
void queue_search(struct suite *suite, struct queue *queue, double end) {
    double began = suite_seconds_spent(suite), seconds_wanted = 0;
    size_t failing_paths = SIZE_MAX;
    if (suite->batch->target.levers & LEVER_BIT(LEVER_ALLOC))
        fail_new_allocations(suite, queue, began + FIRST_PASS_SHARE * (end - began));
    for (size_t i = 0; i < queue->count && !suite_is_over(suite); i++) {
        if (failing_paths != suite->places.failing.count) { // Every test that has such a path is worth a try.
            failing_paths = suite->places.failing.count;
            seconds_wanted = plan_searches(suite, queue->items + i, queue->count - i);
        }
        struct entry *entry = &queue->items[i];
        double left = end - suite_seconds_spent(suite),
               wanted = entry->is_promising ? entry->seconds_wanted : 0;
        try_every_lever(suite, entry, wanted > 0 ? left * wanted / fmax(seconds_wanted, wanted) : left);
        seconds_wanted -= wanted;
    }
    VEC_EACH (entry, queue)
        reach_free(&entry->reach);
    VEC_FREE(queue);
}
