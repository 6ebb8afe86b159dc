// A suite: many tests that one driver has loaded, each searched by a campaign of its own. The tests share one
// budget by what each newly reaches, and a failure that several of them meet is confirmed once.
#pragma once

#include "campaign/campaign.h"

struct suite_test {
    char *label, *out;
    char *selection;   // tells the batch's driver to run this test
    struct words args; // make the target load this test alone, as its cases will
    double seconds;    // the longest search, or INFINITY
    long runs;         // or 0
    bool is_required;  // It is searched in full, even if it reaches nothing new.
};

// Tests that one driver can run. A batch owns all that it points to.
struct batch {
    struct target target; // loads all of them
    double seconds;       // to share among them, or INFINITY
    double most_seconds;  // A test's first few runs may pass `seconds`, but not this.
    long most_failures;   // End the batch once this many tests have failed; 0 for no limit.
    VEC(struct suite_test) tests;
};

enum test_ending { TEST_SEARCHED, TEST_ADDS_NOTHING, TEST_NOT_TESTED };

// Everything is borrowed, for the length of the call that is given it.
struct test_result {
    enum test_ending ending;
    const char *problem;                    // why it was not tested
    bool always_fails;                      // with nothing injected
    uint32_t levers_left_out;               // of this search, for lack of time
    bool fails;                             // It has a finding or a repeat that is not suppressed.
    const struct campaign_summary *summary; // if it was searched
    struct words repeats;                   // the signatures that it met, and that other tests have cases for
    struct words suppressed;                // the same for those that the user has set aside
};

struct suite_options {
    long jobs;
    bool (*is_suppressed)(const char *signature, void *context);
    void (*on_result)(size_t index, const struct test_result *result, void *context);
    void *context;
};

struct suite *suite_create(const struct suite_options *options);
void suite_free(struct suite *suite);
// This failure has a case already.
void suite_add_known(struct suite *suite, const char *signature, const char *case_folder);
// Gives each test a result, or one for each of its searches, unless the batch ends early. Returns the seconds
// that went into confirming findings, which no budget counts. The drivers stay up, in case the next batch has
// the same target.
double suite_search(struct suite *suite, struct batch *batch);
