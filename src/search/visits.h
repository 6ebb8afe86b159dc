// Where each event of a run stands among the others: how often its thread had been there, and how few threads
// ever come there.
#pragma once

#include "search/strategy.h"

// All zeros is an empty one. It keeps its memory from run to run.
struct visits {
    struct counter counts;
    VEC(struct event_rank) ranks;
};

// One for each event, valid until the next call.
const struct event_rank *visits_rank(struct visits *visits, const struct event *events, size_t count);
void visits_free(struct visits *visits);

// The stretches of the observed run that a trace can pass over. There are none in a short run.
struct trace_request visits_find_skips(const struct observation *observation);
