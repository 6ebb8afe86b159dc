// Shared by the files that make up a suite.
#pragma once

#include "exec/driver.h"
#include "suite/reach.h"
#include "suite/suite.h"

struct suite {
    struct suite_options options;
    struct driver *drivers; // one for each job; each has loaded `loaded`, or is stopped
    struct target loaded;
    json_t *loaded_as; // its description before any run changed it
    bool cannot_share; // `loaded` could not be started, or its runs would each repeat the imports
    struct symbols *symbols;
    struct counter covered;             // the call paths and sites of the tests that have been searched
    struct counter allocations_covered; // the same, for the first pass
    struct shared_places places;        // what those searches tried
    struct counter known;               // failures that have a case, by signature
    struct findings causes;             // the same, for a failure that has their cause and another signature

    // Of the current batch.
    struct batch *batch;
    double began, confirming_seconds;
    long failures;
};

// How one test is to be searched.
struct test_budget {
    double seconds;
    long runs; // or 0
    uint32_t levers;
    bool faults_only; // no traces, and no random schedules or data
    bool keep_going;  // after a finding
};

struct test_usage {
    double seconds; // without those that went into confirming
    long runs;
    bool is_done; // It is to get no further search.
};

// A test whose first run has been made.
struct entry {
    const struct suite_test *test;
    struct reach reach;
    struct test_usage used;
    bool is_promising;
    long runs_wanted;
    double seconds_wanted;
};

struct queue {
    struct entry *items;
    size_t count, capacity;
};

// In suite.c.
extern const char suite_out_of_time[];
// On the current batch.
double suite_seconds_spent(const struct suite *suite);
bool suite_is_over(const struct suite *suite);
void suite_give_up_on(struct suite *suite, const struct suite_test *test, const char *problem);

// In queue.c. Searches the tests until `end` seconds have been spent, and empties the queue.
void queue_search(struct suite *suite, struct queue *queue, double end);

// In test_search.c.
// Starts the drivers that are not up. False if the batch's tests cannot share them.
bool suite_warm_drivers(struct suite *suite);
void suite_stop_drivers(struct suite *suite);
// Runs the test's campaign, and gives its result.
struct test_usage suite_search_test(struct suite *suite, const struct suite_test *test,
                                    struct test_budget budget);
void suite_give_result(struct suite *suite, const struct suite_test *test, const struct test_result *result);
