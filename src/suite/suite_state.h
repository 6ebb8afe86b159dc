// Shared by the files that make up a suite.
#pragma once

#include "exec/driver.h"
#include "suite/suite.h"

struct suite {
    struct suite_options options;
    struct driver *drivers; // one for each job; each has loaded `loaded`, or is stopped
    struct target loaded;
    json_t *loaded_as; // its description before any run changed it
    bool cannot_share; // `loaded` could not be started, or its runs would each repeat the imports
    struct symbols *symbols;
    struct counter covered;      // the call paths and sites of the tests that have been searched
    struct shared_places places; // what those searches tried
    struct counter known;        // failures that have a case, by signature

    // Of the current batch.
    struct batch *batch;
    double began, confirming_seconds;
    long failures;
};

// How one test is to be searched.
struct test_budget {
    double seconds;
    long runs;       // or 0
    bool keep_going; // after a finding
    bool faults_only; // It has one thread, so tracing and sampling schedules would be wasted.
    bool skips_shutdown;
};

// In test_search.c.
// Starts the drivers that are not up. False if the batch's tests cannot share them.
bool suite_warm_drivers(struct suite *suite);
void suite_stop_drivers(struct suite *suite);
// Runs the test's campaign, and gives its result.
void suite_search_test(struct suite *suite, const struct suite_test *test, struct test_budget budget);
void suite_give_result(struct suite *suite, const struct suite_test *test, const struct test_result *result);
