// What a test reaches with nothing injected, and so how many runs it deserves.
#pragma once

#include "search/search.h"

struct keys {
    uint32_t *items;
    size_t count, capacity;
};

struct reach {
    struct keys call_paths; // in the code in focus
    struct keys sites;      // anywhere, so each test function has some of its own
    bool has_threads, draws_data;
    bool has_failed;
    uint64_t steps;
    double seconds; // of the run
};

// What a test reaches that none before it did.
struct novelty {
    size_t call_paths, sites;
    size_t failing_paths; // where a choice made another test fail
};

// From the run that has just ended.
void reach_read(struct reach *reach, const struct channel *channel, double seconds);
void reach_free(struct reach *reach);
// Compares the test with what `earlier` and `covered` hold, and then adds it to `covered`.
struct novelty reach_cover(const struct reach *reach, const struct counter *earlier, struct counter *covered,
                           const struct counter *failing);

// Whether a test has something to search beyond the choices that apply to a whole run.
bool reach_is_promising(const struct reach *reach, struct novelty novelty);
// For failing an allocation on each call path that is worth it; 0 if there is none.
long reach_allocation_runs(struct novelty novelty);
// For every lever; 0 if the test adds nothing.
long reach_runs_wanted(const struct reach *reach, struct novelty novelty);
// Call paths for each unit of work. It is counted and not timed, so a seed gives one order of tests.
double reach_yield(const struct reach *reach);

// Enough for each choice that applies to a whole run: a last collection, a small stack, shutdown and so on.
enum { LEAST_TEST_RUNS = 12 };
