// Shared by the files that make up a search.
#pragma once

#include "search/search.h"

enum { MOST_SEARCHERS = 24 };

struct search {
    struct search_options options;
    struct random random;
    struct searcher searchers[MOST_SEARCHERS]; // the first runs the seeds
    size_t searcher_count;
    double clock;
    VEC(struct base *) plain, traced;
    struct counter sites, conflicts, schedules, chances, tried, visits;
    VEC(uint16_t) visit_numbers;
    struct search_progress progress;
};
