// Timeouts that run out while another thread could have run. Such a timeout may explain a later failure,
// unless it was idle: its thread found nothing to do, and went back to the same wait.
#pragma once

#include "runtime/sched/sched.h"

// All need the scheduler's lock.
void timeouts_note_early(struct thread *waiter);
// The clock is put forward by `span`, which may explain any exception. `waiter` is NULL if it is not for one
// thread.
void timeouts_note_hurry(struct thread *waiter, int64_t span);
// The thread, whose last timeout was early, begins another timed wait or ends.
void timeouts_settle(struct thread *self);
// Before a livelock is reported: leaves the excuse only if some early timeout was not idle.
void timeouts_drop_idle_excuse(void);
// Before a hang is reported that no timeout explains.
void timeouts_drop_excuse(void);
// For a new run, or one that starts from a checkpoint: what ran out before that did so with nothing injected.
void timeouts_forget(void);
