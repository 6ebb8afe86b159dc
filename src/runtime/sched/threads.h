// Creating, ending and joining threads.
#pragma once

#include "runtime/sched/sched.h"

// These three are called by the creator. The first comes before the kernel knows of the thread.
DECLARE_HOOK(on_thread_numbered, void, (struct thread * thread));
// Returns the attributes to create the thread with: `given`, which may be NULL, or a changed copy in `space`.
DECLARE_HOOK(change_thread_attributes, const pthread_attr_t *,
             (struct thread * thread, const pthread_attr_t *given, pthread_attr_t *space));
DECLARE_HOOK(on_thread_created, void, (struct thread * thread));
DECLARE_HOOK(on_thread_exit, void, (struct thread * self));

// Makes the caller thread 0.
void threads_start(void);
// Between two runs in one process: new threads take the numbers of those that have ended.
void threads_forget_finished(void);

// As their pthread namesakes, for a scheduled caller.
int thread_create(pthread_t *handle, const pthread_attr_t *attributes, void *(*start)(void *), void *argument,
                  uintptr_t caller);
// Returns `timeout_status` at the deadline.
int thread_join(pthread_t handle, void **result, int64_t deadline, int timeout_status, uintptr_t caller);
int thread_cancel(struct thread *thread);
