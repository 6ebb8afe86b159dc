// Turning a failed run into the members of case.json (docs/cases.md).
#pragma once

#include "finding/outcome.h"

// A new object. The run must have been made with `explain`, from this plan.
json_t *describe_failure(const struct driver *driver, const struct plan *plan, const struct outcome *outcome,
                         struct symbols *symbols);
