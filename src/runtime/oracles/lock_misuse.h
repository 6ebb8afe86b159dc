// Uses of a lock that POSIX leaves undefined, and that glibc lets pass. Each check comes just before the
// call.
#pragma once

#include "runtime/sched/sched.h"

void check_mutex_lock(const pthread_mutex_t *mutex, uintptr_t caller);
void check_mutex_unlock(const pthread_mutex_t *mutex, uintptr_t caller);
void check_mutex_destroy(const pthread_mutex_t *mutex, uintptr_t caller);
void check_rwlock_unlock(const pthread_rwlock_t *lock, uintptr_t caller);
void check_rwlock_destroy(const pthread_rwlock_t *lock, uintptr_t caller);
void check_cond_destroy(const pthread_cond_t *cond, uintptr_t caller);

// glibc's kinds of mutex, fixed by its static initializers and its process-shared layout.
enum { MUTEX_TYPE_MASK = 3, MUTEX_ROBUST = 16, MUTEX_SHARED = 128, MUTEX_DESTROYED = -1 };
