// A searcher's queue of leads, cheapest first, and the tapes that they share.
#pragma once

#include "search/strategy.h"

// Returns how many leads were dropped to make room.
size_t leads_push(struct searcher *searcher, struct lead lead);
// The caller releases its base.
struct lead leads_pop(struct searcher *searcher);
void leads_free(struct searcher *searcher);

// With one use.
struct base *base_create(const struct plan *plan);
// Frees what only the corpus needs.
void base_forget_run(struct base *base);
void base_release(struct base *base);
