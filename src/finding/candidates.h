// The places in today's program where a saved choice may belong.
#pragma once

#include "finding/anchors.h"

struct candidate {
    struct choice choice;
    struct anchor anchor; // or none
    double cost;          // 0 for the very place, and more the less alike they are
    bool is_in_place;     // It is in the function where the choice acted.
};

// For one choice of a saved tape. The first two members are borrowed.
struct candidates {
    const struct choice *saved;
    const struct made_choice *made; // NULL if the case does not say where it acted
    VEC(struct candidate) best_first;
};

// Adds what the driver's latest run, which must have explained itself, has to offer.
void candidates_add(struct candidates *candidates, const struct driver *driver, struct symbols *symbols);
// Whether the choice acts at an instruction of a binary that this run did not load.
bool candidates_need_trace(const struct candidates *candidates, const struct channel *channel);
