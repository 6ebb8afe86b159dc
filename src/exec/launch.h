// Starting a driver's process.
#pragma once

#include "exec/target.h"

#include <sys/types.h>

struct launch {
    int memory, socket;
    int output;          // -1 to run under gdb, on the user's terminal
    const char *scratch; // the target's TMPDIR
    const struct channel *channel;
    struct breach *breach; // shared with the keeper
};

// The id of the driver's keeper, or of gdb, or -1.
pid_t launch_driver(const struct target *target, const struct launch *launch, struct error *error);
// Whether this system lets a process turn address randomization off.
bool launch_can_fix_addresses(void);
