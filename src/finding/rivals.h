// The functions that share a race's memory. A missing lock lets any two of them race, so each pair that the
// search comes upon is the same bug.
#pragma once

#include "model/channel.h"
#include "symbols/symbols.h"

// Whether the two accesses surely touch one word, and neither a lock nor atomics keep them apart.
bool conflict_is_unlocked(const struct conflict *conflict);

// Adds one frame for each function of an extension that the trace links to this conflict: its own two
// instructions, those in an unlocked conflict with either, and so on.
void rivals_add(struct stack *rivals, const struct channel *channel, struct symbols *symbols,
                const struct conflict *conflict);
