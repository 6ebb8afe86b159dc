// The reason that a call failed, worded for the user: the cause, then the way out.
#pragma once

#include <stdbool.h>

struct error {
    char text[8192];
};

// Sets the reason and returns false, so that a failing path reads `return fail(error, ...)`.
__attribute__((format(printf, 2, 3))) bool fail(struct error *error, const char *format, ...);
