// From a run that failed to a finding that can be trusted.
#pragma once

#include "finding/runner.h"
#include "finding/shrink.h"

enum { CONFIRMING_REPLAYS = 10 };

// If guard pages show the failure to be a misuse of the heap, changes the plan and the signature to that: it
// is nearer the cause, and the same whichever way the damage spread.
void confirm_sharpen(struct runner *runner, struct plan *plan, char **signature, enum kind kind);

// Shrinks the plan and replays it in new processes. Returns a new finding with its replay counts and story,
// or NULL if it never failed again. Falls back to the plan as it came if that replays better.
struct finding *confirm(struct runner *runner, struct plan *plan, const char *signature,
                        struct shrink_budget budget, int times);
