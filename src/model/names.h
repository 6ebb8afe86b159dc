#pragma once

#include <stdbool.h>

// Compares a table's name with a given one, of which either may be NULL. strcmp() is ruled out here: a
// sanitizer intercepts it, and would see the runtime's own memory as raced.
static inline bool name_is(const char *name, const char *given) {
    while (name && given && *name && *name == *given)
        name++, given++;
    return name && given && *name == *given;
}
