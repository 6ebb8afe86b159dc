// The kinds of failure, as model/kinds.def declares them.
#pragma once

#include <stdbool.h>

enum kind {
    KIND_NONE,  // The run did not fail.
    KIND_OTHER, // A sanitizer's kind that has no row. Whoever holds one keeps its name as text.
#define KIND(id, ...) KIND_##id,
#include "model/kinds.def"
    KIND_COUNT
};

enum kind_property {
    KIND_IS_ORDINARY = 1 << 0,   // Correct code fails like this too, given a reason.
    KIND_IS_HANG = 1 << 1,       // The run did not end, or was ended at a limit.
    KIND_IS_LIMIT = 1 << 2,      // The supervisor ended it, so it is slow to reproduce.
    KIND_IS_DELIBERATE = 1 << 3, // The code chose to end the process.
    KIND_IS_LATE = 1 << 4,       // It may show long after a misuse of the heap, which guard pages would find.
    KIND_IS_LEAK = 1 << 5,
};

struct kind_row {
    const char *name;
    unsigned properties;
    int cwe;             // the Common Weakness Enumeration's number, or 0
    const char *meaning; // one sentence
    const char *advice;  // where to look for the cause
};
extern const struct kind_row kind_rows[KIND_COUNT];

// KIND_NONE for NULL, and KIND_OTHER for a name that has no row.
enum kind kind_named(const char *name);

// These two accept any number, since the target can overwrite the one that its run reports.
static inline const char *kind_name(enum kind kind) {
    return kind_rows[kind < KIND_COUNT ? kind : KIND_OTHER].name;
}
static inline bool kind_has(enum kind kind, unsigned any_of_these_properties) {
    return kind < KIND_COUNT && (kind_rows[kind].properties & any_of_these_properties);
}
