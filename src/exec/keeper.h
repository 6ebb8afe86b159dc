// The process between the supervisor and a driver. It holds the target to its limits on time, output, memory
// and disk, even while the supervisor is busy. It adopts whatever the target orphans. On SIGTERM, or when the
// driver or the supervisor dies, it ends every descendant, and exits as the driver did.
#pragma once

#include "exec/launch.h"

enum { OUTPUT_HEAD = 8 << 10, OUTPUT_TAIL = 56 << 10 }; // what is kept of a run's output
enum { TICK_MS = 50, GRACE_SECONDS = 3 };               // The grace is for a run to record its stacks.

enum run_ending { ENDED_ITSELF, ENDED_BY_TIMEOUT, ENDED_BY_MEMORY, ENDED_BY_DISK, ENDED_WITH_DRIVER };

// What the supervisor and a keeper share about limits. The target cannot reach it.
struct breach {
    _Atomic uint64_t serial; // of the present run, from 1
    _Atomic double deadline; // clock_seconds() at which that run is late, or 0
    // The latest limit that was passed, and by which run.
    _Atomic enum run_ending ending;
    _Atomic uint64_t ended_serial;
};

// Like fork(), but the child's parent is a new keeper, and the caller gets the keeper's id.
pid_t keeper_fork(const struct target *target, const struct launch *launch);
// In MiB, for a target that works in this folder.
long keeper_default_disk_limit(const char *folder);
// The folder in which each driver gets a TMPDIR of its own.
const char *keeper_temporary_folder(void);
