// Who holds each lock, and so who waits for whom.
#pragma once

#include "runtime/sched/sched.h"

// Remembers the holders of a lock that does not name them itself. A mutex does.
void lock_note(struct thread *self, const void *lock, enum lock_change change);
// The same for a lock that is taken without libc. A trace sees those by itself.
void lock_note_inline(struct thread *self, const void *lock);
// Such a lock, while this thread is taking it. Its wait on a semaphore then stands for that lock.
extern THREAD_LOCAL const void *lock_being_taken;
// It has taken a lock for which it would have waited without end, and perhaps with the GIL held.
void lock_note_order(struct thread *self, const void *lock);
// The lock is new or gone, or a thread outside the scheduler has released it.
void lock_forget(const void *lock);
// One of those who hold a noted lock, or NULL.
struct thread *lock_holder(const void *lock);
// Who holds what the thread waits for, or NULL.
struct thread *wait_holder(const struct wait *wait);

enum certainty {
    CYCLE_CERTAIN,  // Only its holder can release each lock.
    CYCLE_PROBABLE, // Some lock may be a signal, which any thread can release. Python's locks are such.
};
// A thread in a cycle of waits that have no timeout, or NULL. `next_in_cycle` leads round it. Needs the
// scheduler's lock.
struct thread *wait_graph_find_cycle(enum certainty certainty);
