// Whose code a failure is in.
#pragma once

#include "finding/finding.h"
#include "finding/outcome.h"

// All zeros when there is no evidence. The caller frees the module's name.
struct blame blame_find(const struct driver *driver, const struct plan *plan, const struct outcome *outcome,
                        struct symbols *symbols);
// The damage of a race shows anywhere. If either half is in an extension, this blames that.
void blame_racers(struct finding *finding, const struct thread_stacks *one,
                  const struct thread_stacks *other);
