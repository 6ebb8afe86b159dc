// Shared by the files that make up a search.
#pragma once

#include "search/search.h"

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
    struct counter sites, conflicts, schedules, chances, tried, visits;
    VEC(uint16_t) visit_numbers;
    struct place_filter filter;
    struct search_progress progress;
};
