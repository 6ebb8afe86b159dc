// Shared by the files that make up a search.
#pragma once

#include "search/budget.h"
#include "search/search.h"
#include "search/visits.h"

enum {
    MOST_SEARCHERS = LEVER_COUNT + 24,
    PLAINEST_BASES =
        4, // The first tapes of a corpus are the plainest orders of the threads, and always stay.
};

struct search {
    struct search_options options;
    struct random random;
    struct searcher searchers[MOST_SEARCHERS]; // the first runs the seeds
    size_t searcher_count;
    double clock;
    VEC(struct base *) plain, traced;
    struct counter sites, conflicts, schedules, chances, tried, orders_run, sighted;
    struct trace_request first_trace; // what a trace of the first run skips
    struct budget budget;
    struct {
        uint64_t tape;
        size_t searcher;
    } failed_trace; // The campaign has the latest one run again as a seed.
    // Of the run that is being observed.
    struct visits visits;
    VEC(struct conflict) run_conflicts;
    VEC(struct sharing) run_sharings;
    VEC(uint64_t) run_sightings;
    struct place_filter filter;
    struct search_progress progress;
};

// What the length of a lead's run adds to its cost.
double search_slowness_of(const struct search *search, const struct lead *lead);
void search_count_leads(struct search *search);
