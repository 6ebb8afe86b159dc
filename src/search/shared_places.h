// What the searches of a suite's tests tell each other, so that each place gets a lever's choices only once.
// A place is an event's call path, or its site if it has none.
#pragma once

#include "exec/plan.h"
#include "model/channel.h"
#include "util/counter.h"

// All zeros is an empty one.
struct shared_places {
    struct counter tried;   // by place and lever
    struct counter failing; // places where a choice was part of a failure; every test is to try those
};

// One search's view of them. With no `shared`, it skips nothing.
struct place_filter {
    struct shared_places *shared; // borrowed
    struct counter own;           // what this search was the first to try
};

// Notes where the run's choices were made.
void place_filter_observe(struct place_filter *filter, const struct plan *plan, const struct channel *channel,
                          bool failed);
// Whether another test's search has had this lever's turn at the event's place.
bool place_filter_skips(const struct place_filter *filter, const struct event *event, enum lever lever);
