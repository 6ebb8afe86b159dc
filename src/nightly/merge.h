// Joins the results of a night's shards with what earlier nights kept, and writes the reports. It runs no
// target, and merging the same shards again gives the same answer.
#pragma once

#include "nightly/store.h"

// Each path is a shard's folder, or a tree that holds some. A preview only sorts the findings, and changes
// nothing. The caller frees *result either way.
bool night_merge(struct night *night, char *const *paths, size_t count, bool is_preview,
                 struct night_result *result, struct error *error);

// In summary.c. Explains the new findings, and lists the others.
void night_print(const struct night *night, const struct night_result *result);
