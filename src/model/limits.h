// Limits, as model/limits.def declares them, and counts of what they dropped.
#pragma once

#include <stdint.h>

enum limit {
#define LIMIT(id, ...) LIMIT_##id,
#include "model/limits.def"
    LIMIT_COUNT
};

enum {
#define LIMIT(id, name, size, loss) MAX_##id = (size),
#include "model/limits.def"
};

struct limit_row {
    const char *name;
    int size;
    const char *loss; // follows a count: "3 choices of a tape were ignored"
};
extern const struct limit_row limit_rows[LIMIT_COUNT];

// All zeros is no loss.
struct losses {
    uint64_t of[LIMIT_COUNT];
};

static inline void losses_add(struct losses *total, const struct losses *more) {
    for (enum limit limit = 0; limit < LIMIT_COUNT; limit++)
        total->of[limit] += more->of[limit];
}

// LIMIT_COUNT if there is no such limit.
enum limit limit_named(const char *name);
