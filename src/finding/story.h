// Tells a shrunk case in a few rows: who was stopped where, what happened meanwhile, and where it failed.
#pragma once

#include "finding/runner.h"

// Sets the finding's story. It makes a trace for each pause, to learn what memory the threads shared there.
void story_add(struct runner *runner, const struct plan *plan, struct finding *finding);
