// Between a run's anchor log (model/anchor.h) and the anchors that a case stores by name.
#pragma once

#include "finding/runner.h"

// The anchor of the tape's choice with this index, in the driver's latest run, or NULL. The caller frees it
// with its finding.
struct choice_anchor *anchor_describe(const struct driver *driver, struct symbols *symbols, size_t index);

// Runs the plan, and has each choice that has an anchor act there. `anchors` holds one for each choice, or is
// NULL. Afterwards the plan has the steps at which they were reached, and so is an ordinary tape for the same
// run.
bool anchors_run(struct runner *runner, struct plan *plan, const struct anchor *anchors, enum run_mode mode,
                 struct outcome *outcome, struct error *error);

// The latest run's binary with this id, or NULL.
const struct raw_module *channel_module(const struct channel *channel, uint32_t id);
// The latest run's Python function with this hash. Its texts are empty if there is none.
struct python_function anchor_function(const struct channel *channel, uint32_t hash);
// NULL for a kind that has no name.
const char *point_kind_name(enum point_kind kind);

// What a finding says of this choice of its tape, or NULL.
const struct made_choice *finding_choice(const struct finding *finding, const struct choice *choice);
