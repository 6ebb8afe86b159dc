// Finds a saved tape's choices again in a program that has changed, and searches briefly around them.
#pragma once

#include "finding/runner.h"

struct relocation_budget {
    long runs;
    double seconds;
    bool takes_other_forms; // The bug may show with another signature or statement, as after a change of
                            // compiler.
};
#define BRIEF_RELOCATION ((struct relocation_budget){.runs = 150, .seconds = 15, .takes_other_forms = true})

// It owns its plans and text.
struct relocation {
    bool fails;         // with the finding's bug
    struct plan plan;   // the tape that does
    char *signature;    // with which it does
    char *stale_reason; // NULL if it fails, or if some run had every choice act in its place
    long runs;
};

// Sets the runner's statement to that of the failure. `plan` may differ from the finding's own tape, but each
// of its choices is looked up there. False if no run could be made. The caller frees the relocation either
// way.
bool relocate(struct runner *runner, const struct finding *finding, const struct plan *plan,
              struct relocation_budget budget, struct relocation *relocation, struct error *error);
// For a plan that fails on a driver which has loaded more than the runner's target. A process with that
// target alone may count its steps differently, so this starts the driver again and moves the plan to the
// same places there. False if it does not fail there.
bool relocate_to_own_process(struct runner *runner, struct plan *plan, const char *signature);
void relocation_free(struct relocation *relocation);
