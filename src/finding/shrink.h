// Reduces a failing tape to the fewest choices that still give its signature.
#pragma once

#include "finding/runner.h"

struct shrink_budget {
    long runs;
    double seconds;
};

// The plan must fail with the signature, and still does afterwards.
void shrink(struct runner *runner, struct plan *plan, const char *signature, struct shrink_budget budget);
