// Joins the results of a night's shards with what earlier nights kept, and writes the reports. It runs no
// target, and merging the same shards again gives the same answer.
#pragma once

#include "nightly/store.h"

// Each path is a shard's folder, or a tree that holds some. Returns a new object, as report/nightly.json has
// it, or NULL. A preview only sorts the findings, and changes nothing.
json_t *night_merge(struct night *night, char *const *paths, size_t count, bool is_preview,
                    struct error *error);

// In summary.c. Explains the new findings, and lists the others.
void night_print(const struct night *night, const json_t *result);
