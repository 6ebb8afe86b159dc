// Turns a failed run into a finding.
#pragma once

#include "finding/finding.h"
#include "finding/outcome.h"

// The run must have been made with `explain`, from this plan. The caller frees the finding.
struct finding *describe_failure(const struct driver *driver, const struct plan *plan,
                                 const struct outcome *outcome, struct symbols *symbols);
