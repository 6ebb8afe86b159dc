// Who waits for whom.
#pragma once

#include "runtime/sched/sched.h"

// Remembers who last took a lock that does not record its owner. NULL: nobody.
void lock_note_holder(const void *lock, struct thread *holder);
// Who holds what the thread waits for, or NULL.
struct thread *wait_holder(const struct wait *wait);
// Whether some threads wait for each other without a timeout. Needs the scheduler's lock.
bool some_wait_in_a_circle(void);
