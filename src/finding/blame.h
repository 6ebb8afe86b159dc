// Whose code a failure is in.
#pragma once

#include "finding/outcome.h"

// The "blame" member of a case (docs/cases.md), as a new reference. JSON null when there is no evidence.
json_t *blame_json(const struct driver *driver, const struct plan *plan, const struct outcome *outcome,
                   struct symbols *symbols);
