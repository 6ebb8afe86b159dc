// Checkpoints let a run skip the work that comes before its first choice.
//
// While a run still does what the empty tape's does, it now and then forks a copy of itself, with every
// thread. The copy becomes a child of the driver and waits. The driver starts each later tape from the last
// copy that comes before all of its choices, and such a run leaves the same record as one from the start.
//
// Copies share the kernel's objects and the disk. So none is made while the run has a child, a pipe or the
// like, and before one is used, the empty tape must go from it to the end exactly as it did in the first run.
#pragma once

#include "runtime/sched/sched.h"

enum checkpoint_state { CHECKPOINT_FREE, CHECKPOINT_WAITS, CHECKPOINT_FORKS };

struct checkpoint {
    atomic_int state;
    pid_t pid, run; // its own, and that of the run which it has just forked
    bool is_verified;
    bool is_concurrent;    // A second thread had already been able to run.
    bool is_after_routine; // The run has just left a long loop.
    bool is_last_serial;   // A second thread was about to run, so every schedule can start here.
    bool has_sleepers;
    int64_t age;    // the processor time that a run from here saves
    uint64_t bytes; // the memory that the run had changed since the checkpoint before
    uint32_t event_count, thread_count, thread_steps[MAX_COUNTED_THREADS];
};

// Shared by a driver, its checkpoints and its runs. The target can write to it, so the driver uses an id from
// it only once the kernel has said that the process is its child.
struct checkpoint_table {
    uint64_t set_up;   // a hash of what else shaped the run that made them: its aims, and how long it waited
    uint64_t frontier; // the steps of the empty tape's run that have been considered
    int64_t age;       // at the frontier
    int64_t fork_time; // what making a checkpoint takes
    struct losses losses; // not yet reported
    struct checkpoint slots[MAX_CHECKPOINTS];
};

// NULL where there can be none.
extern struct checkpoint_table *checkpoints;

#define EACH_CHECKPOINT(name)                                                                            \
    for (struct checkpoint * (name) = checkpoints->slots; (name) < checkpoints->slots + MAX_CHECKPOINTS; \
         (name)++)                                                                                       \
        if ((name)->state != CHECKPOINT_FREE)

// In the driver, before its first run. `adopt` makes a new process one of the driver's runs.
void checkpoints_start(void (*adopt)(void));
// Whether a run of the tape that has been loaded does nothing of its own before this checkpoint.
bool checkpoint_suits_tape(const struct checkpoint *checkpoint);
// Has the checkpoint fork a run of the present request. Returns that run's id, or 0 if the checkpoint is
// gone.
pid_t checkpoint_fork_run(struct checkpoint *checkpoint);
// Its process then exits.
void checkpoint_drop(struct checkpoint *checkpoint);
