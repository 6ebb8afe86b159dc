// Shared by the files that make up a search.
#pragma once

#include "search/search.h"

enum { MOST_ARMS = 24 };

struct search {
    struct search_options options;
    struct random random;
    struct arm arms[MOST_ARMS]; // the first runs the seeds
    size_t arm_count;
    double clock;
    VEC(struct base *) plain, traced;
    struct tally places, conflicts, schedules, chances, tried, visits;
    VEC(uint16_t) visit_numbers;
    struct search_progress progress;
};
