#include "runtime/interpose/locks.h"

#include "runtime/oracles/lock_misuse.h"
#include "runtime/python/gil.h"
#include "runtime/sched/clock.h"

#include <limits.h>
#include <linux/futex.h>

void sanitizer_release(void *object) {
    extern void __tsan_release(void *) __attribute__((weak));
    if (__tsan_release)
        __tsan_release(object);
}

void sanitizer_acquire(void *object) {
    extern void __tsan_acquire(void *) __attribute__((weak));
    if (__tsan_acquire)
        __tsan_acquire(object);
}

static void count_held(const void *lock, int change) {
    struct thread *self = scheduled_thread();
    if (!self || gil_owns(lock) || (change < 0 && !self->locks_held))
        return;
    runtime_enter(self); // so that a trace files the accesses so far under the old set
    self->locks_held += change;
    if (change < 0 && self->lock_under_gil == lock)
        self->lock_under_gil = NULL;
    if (runtime.tracing)
        RUN_HOOKS(on_lock, self, lock, change > 0 ? LOCK_TAKEN : LOCK_RELEASED);
    runtime_leave(self);
}

void lock_note_release(const void *lock) {
    struct thread *self = scheduled_thread();
    if (self)
        lock_note(self, lock, LOCK_RELEASED);
    else
        lock_forget(lock);
}

// The kernel frees a robust mutex only once its owner has really gone, which is after it has passed the turn.
static bool mutex_is_free(const void *mutex) {
    pid_t owner = ((const volatile pthread_mutex_t *)mutex)->__data.__lock & FUTEX_TID_MASK;
    return !owner || (scheduler.leaving && scheduler.leaving->tid == owner);
}

static int mutex_try(pthread_mutex_t *mutex, uintptr_t caller) {
    check_mutex_lock(mutex, caller);
    int status = REAL(pthread_mutex_trylock)(mutex);
    if (status == 0 || status == EOWNERDEAD)
        count_held(mutex, +1);
    return status;
}

int mutex_acquire(struct thread *self, pthread_mutex_t *mutex, int64_t deadline, uintptr_t caller) {
    int status;
    while ((status = mutex_try(mutex, caller)) == EBUSY) {
        int kind = mutex->__data.__kind;
        if ((kind & MUTEX_TYPE_MASK) == PTHREAD_MUTEX_ERRORCHECK && mutex->__data.__owner == self->tid)
            return EDEADLK;
        struct wait wait = {.kind = WAIT_MUTEX, .object = mutex, .deadline = deadline, .context = mutex};
        if (kind & (MUTEX_SHARED | MUTEX_ROBUST)) {
            wait.ready = mutex_is_free;
            wait.external = !wait_holder(&wait);
        }
        if (sched_block(self, wait) == WAKE_TIMEOUT)
            return ETIMEDOUT;
    }
    return status;
}

int mutex_release(pthread_mutex_t *mutex, uintptr_t caller) {
    check_mutex_unlock(mutex, caller);
    int status = REAL(pthread_mutex_unlock)(mutex);
    if (status == 0) {
        count_held(mutex, -1);
        sched_wake(WAIT_MUTEX, mutex, INT_MAX, 0);
    }
    return status;
}

EXPORT int pthread_mutex_lock(pthread_mutex_t *mutex) {
    struct thread *self = scheduled_thread();
    if (gil.probe)
        gil.probe(PROBE_LOCK, mutex);
    if (!self)
        return REAL(pthread_mutex_lock)(mutex);
    if (!gil_owns(mutex))
        sched_point(self, POINT_SYNC, CALLER);
    else if (mutex == gil.mutex && scheduler.gil_holder != self)
        sched_point(self, POINT_GIL_TAKE, CALLER);
    int status = mutex_acquire(self, mutex, NEVER, CALLER);
    if (status == 0 && !gil_owns(mutex))
        lock_note_order(self, mutex);
    return status;
}

EXPORT int pthread_mutex_trylock(pthread_mutex_t *mutex) {
    struct thread *self = scheduled_thread();
    if (self)
        sched_point(self, POINT_SYNC, CALLER);
    return mutex_try(mutex, CALLER);
}

static int mutex_lock_until(pthread_mutex_t *mutex, clockid_t clock, const struct timespec *until,
                            uintptr_t caller) {
    sched_point(this_thread, POINT_SYNC, caller);
    if (!clock_is_valid(until))
        return mutex_try(mutex, caller) ? EINVAL : 0;
    return mutex_acquire(this_thread, mutex, clock_deadline(clock, until), caller);
}

EXPORT int pthread_mutex_timedlock(pthread_mutex_t *mutex, const struct timespec *until) {
    if (!scheduled_thread())
        return REAL(pthread_mutex_timedlock)(mutex, REAL_TIME(CLOCK_REALTIME, until));
    return mutex_lock_until(mutex, CLOCK_REALTIME, until, CALLER);
}

EXPORT int pthread_mutex_clocklock(pthread_mutex_t *mutex, clockid_t clock, const struct timespec *until) {
    if (!scheduled_thread())
        return REAL(pthread_mutex_clocklock)(mutex, clock, REAL_TIME(clock, until));
    return mutex_lock_until(mutex, clock, until, CALLER);
}

EXPORT int pthread_mutex_unlock(pthread_mutex_t *mutex) {
    int status = mutex_release(mutex, CALLER);
    struct thread *self = scheduled_thread();
    if (self && !gil_owns(mutex))
        sched_point(self, POINT_WOKE, CALLER);
    else if (self && mutex == gil.mutex)
        gil_after_unlock(self, CALLER);
    return status;
}

EXPORT int pthread_mutex_destroy(pthread_mutex_t *mutex) {
    check_mutex_destroy(mutex, CALLER);
    return REAL(pthread_mutex_destroy)(mutex);
}

// The real lock does not know of the writers that wait in the scheduler.
static int rwlock_try(pthread_rwlock_t *lock, bool writing) {
    if (writing)
        return REAL(pthread_rwlock_trywrlock)(lock);
    if (lock->__data.__flags == PTHREAD_RWLOCK_PREFER_WRITER_NONRECURSIVE_NP)
        EACH_THREAD (thread)
            if (thread->wanted_rwlock == lock)
                return EBUSY;
    return REAL(pthread_rwlock_tryrdlock)(lock);
}

// Deadline 0 only tries.
static int rwlock_acquire(pthread_rwlock_t *lock, bool writing, int64_t deadline, uintptr_t caller) {
    struct thread *self = this_thread;
    int status;
    sched_point(self, POINT_SYNC, caller);
    while ((status = rwlock_try(lock, writing)) == EBUSY && deadline) {
        if (lock->__data.__cur_writer == self->tid)
            return EDEADLK;
        self->wanted_rwlock = writing ? lock : NULL;
        bool shared = lock->__data.__shared;
        int64_t look_again = scheduler.now + MILLISECOND; // Another process cannot wake us.
        struct wait wait = {.kind = WAIT_RWLOCK,
                            .object = lock,
                            .deadline = shared && look_again < deadline ? look_again : deadline,
                            .external = shared};
        bool is_late = sched_block(self, wait) == WAKE_TIMEOUT && scheduler.now >= deadline;
        self->wanted_rwlock = NULL;
        if (is_late) {
            sched_wake(WAIT_RWLOCK, lock, INT_MAX, 0); // Readers may have queued behind it.
            return ETIMEDOUT;
        }
    }
    if (status == 0)
        lock_note(self, lock, writing ? LOCK_TAKEN : LOCK_TAKEN_SHARED);
    if (status == 0 && deadline == NEVER)
        lock_note_order(self, lock);
    return status;
}

static int64_t rwlock_deadline(clockid_t clock, const struct timespec *until) {
    int64_t deadline = clock_deadline(clock, until);
    return deadline > 0 ? deadline : 1;
}

#define WRAP_RWLOCK(side, writing)                                                                      \
    EXPORT int pthread_rwlock_##side##lock(pthread_rwlock_t *lock) {                                    \
        return scheduled_thread() ? rwlock_acquire(lock, writing, NEVER, CALLER)                        \
                                  : REAL(pthread_rwlock_##side##lock)(lock);                            \
    }                                                                                                   \
    EXPORT int pthread_rwlock_try##side##lock(pthread_rwlock_t *lock) {                                 \
        return scheduled_thread() ? rwlock_acquire(lock, writing, 0, CALLER)                            \
                                  : REAL(pthread_rwlock_try##side##lock)(lock);                         \
    }                                                                                                   \
    EXPORT int pthread_rwlock_timed##side##lock(pthread_rwlock_t *lock, const struct timespec *until) { \
        if (!scheduled_thread())                                                                        \
            return REAL(pthread_rwlock_timed##side##lock)(lock, REAL_TIME(CLOCK_REALTIME, until));      \
        return rwlock_acquire(lock, writing, rwlock_deadline(CLOCK_REALTIME, until), CALLER);           \
    }                                                                                                   \
    EXPORT int pthread_rwlock_clock##side##lock(pthread_rwlock_t *lock, clockid_t clock,                \
                                                const struct timespec *until) {                         \
        if (!scheduled_thread())                                                                        \
            return REAL(pthread_rwlock_clock##side##lock)(lock, clock, REAL_TIME(clock, until));        \
        return rwlock_acquire(lock, writing, rwlock_deadline(clock, until), CALLER);                    \
    }
WRAP_RWLOCK(rd, false)
WRAP_RWLOCK(wr, true)

EXPORT int pthread_rwlock_unlock(pthread_rwlock_t *lock) {
    check_rwlock_unlock(lock, CALLER);
    int status = REAL(pthread_rwlock_unlock)(lock);
    lock_note_release(lock);
    sched_release(WAIT_RWLOCK, lock, CALLER);
    return status;
}

EXPORT int pthread_rwlock_destroy(pthread_rwlock_t *lock) {
    check_rwlock_destroy(lock, CALLER);
    return REAL(pthread_rwlock_destroy)(lock);
}

// glibc's value, which its x86 code turns around.
#if defined(__x86_64__) || defined(__i386__)
enum { SPIN_UNLOCKED = 1 };
#else
enum { SPIN_UNLOCKED = 0 };
#endif

static bool spin_lock_is_free(const void *lock) {
    return *(const pthread_spinlock_t *)lock == SPIN_UNLOCKED;
}

EXPORT int pthread_spin_lock(pthread_spinlock_t *lock) {
    struct thread *self = scheduled_thread();
    if (!self)
        return REAL(pthread_spin_lock)(lock);
    sched_point(self, POINT_SYNC, CALLER);
    // Polled, since nothing says whether another process shares it.
    while (REAL(pthread_spin_trylock)(lock) == EBUSY)
        sched_block(self, (struct wait){.kind = WAIT_SPIN,
                                        .object = (void *)lock,
                                        .deadline = NEVER,
                                        .ready = spin_lock_is_free,
                                        .context = (void *)lock});
    lock_note(self, (void *)lock, LOCK_TAKEN);
    lock_note_order(self, (void *)lock);
    return 0;
}

EXPORT int pthread_spin_trylock(pthread_spinlock_t *lock) {
    struct thread *self = scheduled_thread();
    if (self)
        sched_point(self, POINT_SYNC, CALLER);
    int status = REAL(pthread_spin_trylock)(lock);
    if (self && status == 0)
        lock_note(self, (void *)lock, LOCK_TAKEN);
    return status;
}

EXPORT int pthread_spin_unlock(pthread_spinlock_t *lock) {
    int status = REAL(pthread_spin_unlock)(lock);
    lock_note_release((void *)lock);
    sched_release(WAIT_SPIN, (void *)lock, CALLER);
    return status;
}

// glibc's states of a once control.
enum { ONCE_RUNNING = 1, ONCE_DONE = 2 };

static bool once_is_idle(const void *control) {
    return !(*(const volatile int *)control & ONCE_RUNNING);
}

EXPORT int pthread_once(pthread_once_t *control, void (*initialize)(void)) {
    struct thread *self = scheduled_thread();
    if (!self || (*control & ONCE_DONE))
        return REAL(pthread_once)(control, initialize);
    sched_point(self, POINT_SYNC, CALLER);
    // Polled, since an exception or a cancellation in the initializer skips the code below.
    while (!once_is_idle(control) && lock_holder(control))
        sched_block(self, (struct wait){.kind = WAIT_ONCE,
                                        .object = control,
                                        .deadline = NEVER,
                                        .ready = once_is_idle,
                                        .context = control});
    lock_note(self, control, LOCK_TAKEN);
    lock_note_order(self, control);
    int status = REAL(pthread_once)(control, initialize);
    lock_note(self, control, LOCK_RELEASED);
    sched_release(WAIT_ONCE, control, CALLER);
    return status;
}
