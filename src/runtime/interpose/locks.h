// The real lock stays the truth: a wrapper tries it, and blocks in the scheduler while it is taken. So every
// kind of mutex keeps its own rules, sanitizers see each acquisition, and a forked child finds its locks
// sound.
#pragma once

#include "runtime/sched/wait_graph.h"

// These two count no scheduling point.
int mutex_acquire(struct thread *self, pthread_mutex_t *mutex, int64_t deadline, uintptr_t caller);
int mutex_release(pthread_mutex_t *mutex, uintptr_t caller);

// As lock_note(), for any thread.
void lock_note_release(const void *lock);

// Tell TSan of an ordering that only our model provides.
void sanitizer_release(void *object);
void sanitizer_acquire(void *object);
