// An oracle says that a run has failed, by calling failure_here(). Each is one file of this folder. It
// registers with the hooks at which it has something to check, in any layer below, and with these.
#pragma once

#include "runtime/record/failure.h"

// The target has returned.
DECLARE_HOOK(check_at_end, void, (void));
// Between two runs in one process: the last run's state is to be dropped.
DECLARE_HOOK(forget_run, void, (void));
