// An arm's queue of leads, cheapest first, and the tapes that they share.
#pragma once

#include "search/strategy.h"

void leads_push(struct arm *arm, struct lead lead);
// The caller releases its base.
struct lead leads_pop(struct arm *arm);
void leads_free(struct arm *arm);

// With one use.
struct base *base_create(const struct plan *plan);
void base_release(struct base *base);
