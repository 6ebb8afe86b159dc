// The audit's two oracles for races that do not crash, for a scenario that the user wrote.
#pragma once

#include "exec/target.h"

// Runs the function's threads one after another, in each order. From then on the target fails if it returns
// what none of those did. Adds a note on what was compared.
bool scenario_expect_serial_answers(struct target *target, struct words *notes, struct error *error);
// Adds a note for each data race in the target's own native code, or one that there was none. Takes about
// `seconds`.
bool scenario_find_data_races(struct target *target, double seconds, struct words *notes,
                              struct error *error);
