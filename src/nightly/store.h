// The nightly folder (docs/nightly.md). A shard writes only under shards/, and only a merge changes what is
// kept between nights. Every file is replaced in one step, so a kill at any moment leaves a usable folder.
#pragma once

#include "finding/case.h"
#include "nightly/config.h"

enum { STATE_FORMAT = 1, SHARD_FORMAT = 1, SURVEY_FORMAT = 1, RESULT_FORMAT = 1 };

// What a shard learned of a known case that did not fail again.
#define RECHECK_SAFE "safe"
#define RECHECK_UNPROVEN "unproven"

// Everything but the warnings is borrowed.
struct night {
    const struct config *config;
    const char *folder;
    FILE *out;
    json_t *warnings;
};

// Prints the warning, and keeps it for the reports. Each is given only once.
__attribute__((format(printf, 2, 3))) void night_warn(struct night *night, const char *format, ...);

// Both of these the caller frees.
char *store_corpus(const struct night *night, const struct job *job);
char *store_cases(const struct night *night, const struct job *job);

// Waits for the lock of this name, and returns a descriptor to close, or -1. Death releases it too.
int store_lock(const struct night *night, const char *name, struct error *error);
#define KEPT_LOCK "kept" // Taken last, and never held while a target runs.

// A new reference to state.json, or to a fresh state. NULL only if the folder is of a newer Jostle.
json_t *state_read(struct night *night, struct error *error);
bool state_has_merged(const json_t *state, const char *shard_id);
// Counts the night, unless it has been, so that these shards start afresh.
bool state_close_night(const struct night *night, json_t *state, const json_t *shard_ids,
                       struct error *error);

struct saved_cases {
    struct saved_case *items;
    size_t count, capacity;
};
// Adds every case under the folder, which need not exist. A damaged one is a warning.
void cases_read(struct night *night, const char *folder, struct saved_cases *cases);
void cases_free(struct saved_cases *cases);
const char *case_signature(const struct saved_case *saved);
// A member of a kept case's "nightly" record, or NULL.
const char *case_history(const struct saved_case *saved, const char *key);
