// The nightly folder (docs/nightly.md). A shard writes only under shards/, and only a merge changes what is
// kept between nights. Every file is replaced in one step, so a kill at any moment leaves a usable folder.
#pragma once

#include "finding/case.h"
#include "nightly/config.h"
#include "nightly/records.h"

// Everything but the warnings is borrowed.
struct night {
    const struct config *config;
    const char *folder;
    FILE *out;
    struct words warnings;
};

// Prints the warning, and keeps it for the reports. Each is given only once.
__attribute__((format(printf, 2, 3))) void night_warn(struct night *night, const char *format, ...);

// Both of these the caller frees.
char *store_corpus(const struct night *night, const struct job *job);
char *store_cases(const struct night *night, const struct job *job);

// Waits for the lock of this name, and returns a descriptor to close, or -1. Death releases it too.
int store_lock(const struct night *night, const char *name, struct error *error);
#define KEPT_LOCK "kept" // Taken last, and never held while a target runs.

// Reads state.json, or gives a fresh state. False only if the folder is of a newer Jostle.
bool state_read(struct night *night, struct night_state *state, struct error *error);
// Counts the night, unless it has been, so that these shards start afresh.
bool state_close_night(const struct night *night, struct night_state *state, const struct words *shard_ids,
                       struct error *error);

struct saved_cases {
    struct saved_case *items;
    size_t count, capacity;
};
// Adds every case under the folder, which need not exist. A damaged one is a warning.
void cases_read(struct night *night, const char *folder, struct saved_cases *cases);
void cases_free(struct saved_cases *cases);
