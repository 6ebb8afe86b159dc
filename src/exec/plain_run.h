// Runs a target with no Jostle in its process, to see whether a failure is its own.
#pragma once

#include "exec/target.h"

enum plain_ending {
    PLAIN_PASSED,
    PLAIN_FAILED,
    PLAIN_TIMED_OUT,
    PLAIN_UNKNOWN, // The target needs Jostle or a sanitizer, or could not be started.
};

// The target's limits on memory and disk hold, and it leaves no process behind.
enum plain_ending plain_run(const struct target *target, double seconds);
