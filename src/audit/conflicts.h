// Pairs calls by their footprints, as Snowboard does for kernels. Two conflict if one writes what the other
// touches. Each place at which the first can be stopped is a lead, and leads whose instructions have had the
// fewest turns go first. So the work grows with the distinct instructions, and not with the pairs of calls.
#pragma once

#include "audit/program.h"

// One run: a pair, and where its first call is stopped for the second. Steps count from the start of each
// call.
struct shot {
    struct program program;
    struct visit stops[LANES]; // `nth` is 0 where there is none
    struct visit before;       // the first call's access itself
    bool splits, wants_guard_pages, is_repeat;
    bool is_bare;      // Both accesses are plain ones of the code in focus, and no lock seems to cover them.
    uint64_t accesses; // a hash of the two instructions
    uint64_t key;      // the same in every audit
};

struct conflict_options {
    const struct table *table; // A pair that has failed needs no more shots.
    struct losses *losses;
    bool leaves_out_changed;
    long shard, shards;
};

struct conflicts *conflicts_create(const struct conflict_options *options);
void conflicts_free(struct conflicts *conflicts);
// The use must outlive them. Moves the touches that it keeps to the front, and returns how many.
size_t conflicts_add(struct conflicts *conflicts, const struct use *use, struct touch *touches, size_t count);
// False if there is nothing to try for now.
bool conflicts_next(struct conflicts *conflicts, struct shot *shot);
// An earlier audit made this shot.
void conflicts_skip(struct conflicts *conflicts, uint64_t key);
size_t conflicts_leads_left(const struct conflicts *conflicts);
