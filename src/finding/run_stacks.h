// The stacks that a run recorded, and which of them name its failure.
#pragma once

#include "finding/outcome.h"

// The run's first stack of this role, for this thread or choice unless `which` is negative. NULL if none.
const struct raw_stack *channel_stack(const struct channel *channel, enum stack_role role, int which);
// That of the thread which failed, or NULL, as in a deadlock.
const struct raw_stack *channel_failed_stack(const struct channel *channel);
// Whether the binary is the interpreter, or one of the modules that came with it.
bool channel_is_cpython(const struct channel *channel, const char *path);

bool is_uncaught_bad_alloc(enum kind kind, const char *message);

// Picks the thread that says most about the failure, and puts its stacks in the outcome's report.
void outcome_read_stacks(struct outcome *outcome, const struct channel *channel, struct symbols *symbols);
// After that, the signature. The caller frees it.
char *outcome_signature(const struct outcome *outcome, const struct channel *channel,
                        struct symbols *symbols);
