// Condition variables, semaphores and barriers.
#include "runtime/interpose/locks.h"
#include "runtime/levers/syscall.h"
#include "runtime/oracles/lock_misuse.h"
#include "runtime/python/gil.h"
#include "runtime/sched/clock.h"

#include <limits.h>
#include <semaphore.h>

// Where a condition variable keeps one of its attributes. The layout differs between glibc releases.
struct attribute_bit {
    size_t byte;
    uint8_t mask;
};

static struct attribute_bit find_attribute(int (*set)(pthread_condattr_t *, int), int value) {
    pthread_condattr_t attributes;
    pthread_cond_t cond;
    pthread_condattr_init(&attributes);
    set(&attributes, value);
    pthread_cond_init(&cond, &attributes);
    for (size_t i = 0; i < sizeof cond; i++)
        if (((uint8_t *)&cond)[i])
            return (struct attribute_bit){i, ((uint8_t *)&cond)[i]};
    return (struct attribute_bit){0};
}

static struct attribute_bit monotonic_bit, shared_bit;

static bool has_attribute(const pthread_cond_t *cond, const struct attribute_bit *bit) {
    if (!shared_bit.mask) {
        monotonic_bit = find_attribute(pthread_condattr_setclock, CLOCK_MONOTONIC);
        shared_bit = find_attribute(pthread_condattr_setpshared, PTHREAD_PROCESS_SHARED);
    }
    return ((const uint8_t *)cond)[bit->byte] & bit->mask;
}

static clockid_t clock_of(const pthread_cond_t *cond) {
    return has_attribute(cond, &monotonic_bit) ? CLOCK_MONOTONIC : CLOCK_REALTIME;
}

static int cond_wait(pthread_cond_t *cond, pthread_mutex_t *mutex, clockid_t clock,
                     const struct timespec *until, uintptr_t caller) {
    struct thread *self = this_thread;
    struct wait wait = {.kind = WAIT_COND, .object = cond, .deadline = clock_deadline(clock, until)};
    if (!clock_is_valid(until))
        return EINVAL;
    if (cond == gil.cond)
        wait = gil_wait(self, wait);
    else if (cond != gil.switch_cond && syscall_wakes_spuriously(caller))
        return 0;
    else if (cond != gil.switch_cond)
        sched_point(self, POINT_SYNC, caller);
    // Another process cannot wake us, so the wait ends early, as POSIX allows.
    bool early = has_attribute(cond, &shared_bit) && wait.deadline > scheduler.now + MILLISECOND;
    if (early) {
        wait.deadline = scheduler.now + MILLISECOND;
        wait.external = true;
    }
    sched_test_cancel(self);
    int status = mutex_release(mutex, caller);
    if (status)
        return status;
    // After a signal handler this returns as a spurious wake-up, since the handler may have missed a real
    // one.
    enum wake_reason reason = sched_block(self, wait);
    if (cond == gil.cond)
        gil_after_wait(self, reason);
    status = mutex_acquire(self, mutex, NEVER, caller);
    if (self->cancelled && reason == WAKE_CALLED) // It must not take a signal with it.
        sched_wake(WAIT_COND, cond, 1, 0);
    sched_test_cancel(self);
    return status ? status : reason == WAKE_TIMEOUT && !early ? ETIMEDOUT : 0;
}

EXPORT int pthread_cond_wait(pthread_cond_t *cond, pthread_mutex_t *mutex) {
    if (cond == gil.switch_cond && !gil_forces_hand_over())
        return 0;
    return scheduled_thread() ? cond_wait(cond, mutex, CLOCK_REALTIME, NULL, CALLER)
                              : REAL(pthread_cond_wait)(cond, mutex);
}

EXPORT int pthread_cond_timedwait(pthread_cond_t *cond, pthread_mutex_t *mutex,
                                  const struct timespec *until) {
    if (gil.probe) {
        gil.probe(PROBE_TIMED_WAIT, cond);
        return ETIMEDOUT;
    }
    if (!scheduled_thread())
        return REAL(pthread_cond_timedwait)(cond, mutex, REAL_TIME(clock_of(cond), until));
    return cond_wait(cond, mutex, clock_of(cond), until, CALLER);
}

EXPORT int pthread_cond_clockwait(pthread_cond_t *cond, pthread_mutex_t *mutex, clockid_t clock,
                                  const struct timespec *until) {
    if (!scheduled_thread())
        return REAL(pthread_cond_clockwait)(cond, mutex, clock, REAL_TIME(clock, until));
    return cond_wait(cond, mutex, clock, until, CALLER);
}

EXPORT int pthread_cond_signal(pthread_cond_t *cond) {
    struct thread *self = scheduled_thread();
    if (gil.probe)
        gil.probe(PROBE_SIGNAL, cond);
    if (cond == gil.cond || cond == gil.switch_cond) {
        gil_on_signal(cond);
        return REAL(pthread_cond_signal)(cond);
    }
    if (self)
        sched_point(self, POINT_SYNC, CALLER);
    int status = sched_wake(WAIT_COND, cond, 1, 0) ? 0 : REAL(pthread_cond_signal)(cond);
    if (self)
        sched_point(self, POINT_WOKE, CALLER);
    return status;
}

EXPORT int pthread_cond_broadcast(pthread_cond_t *cond) {
    if (scheduled_thread())
        sched_point(this_thread, POINT_SYNC, CALLER);
    int status = REAL(pthread_cond_broadcast)(cond);
    sched_release(WAIT_COND, cond, CALLER);
    return status;
}

EXPORT int pthread_cond_destroy(pthread_cond_t *cond) {
    check_cond_destroy(cond, CALLER);
    return REAL(pthread_cond_destroy)(cond);
}

// glibc's semaphore: the value in the low half of a word, then whether processes share it.
static bool semaphore_is_posted(const void *semaphore) {
    return (uint32_t)*(const volatile uint64_t *)semaphore;
}

static bool semaphore_is_shared(const sem_t *semaphore) {
    return ((const int *)semaphore)[2];
}

static void note_taken(struct thread *self, const sem_t *semaphore) {
    lock_note(self, semaphore, semaphore_is_posted(semaphore) ? LOCK_TAKEN_SHARED : LOCK_TAKEN);
}

// The memory may have been a lock that was dropped while it was held.
EXPORT int sem_init(sem_t *semaphore, int is_shared, unsigned value) {
    lock_forget(semaphore);
    return REAL(sem_init)(semaphore, is_shared, value);
}

EXPORT int sem_destroy(sem_t *semaphore) {
    lock_forget(semaphore);
    return REAL(sem_destroy)(semaphore);
}

static int semaphore_wait(sem_t *semaphore, clockid_t clock, const struct timespec *until, uintptr_t caller) {
    struct thread *self = this_thread;
    int saved_errno = errno;
    sched_point(self, POINT_SYNC, caller);
    sched_test_cancel(self);
    struct wait wait = {.kind = WAIT_SEMAPHORE,
                        .object = semaphore,
                        .deadline = clock_deadline(clock, until),
                        .context = semaphore,
                        .stands_for = lock_being_taken};
    if (semaphore_is_shared(semaphore))
        wait.ready = semaphore_is_posted;
    for (enum wake_reason reason = WAKE_CALLED; REAL(sem_trywait)(semaphore) != 0;
         reason = sched_block(self, wait)) {
        sched_test_cancel(self);
        bool interrupted = reason == WAKE_SIGNAL && (until || !self->restarts_calls);
        if (errno != EAGAIN)
            return -1;
        if (interrupted || reason == WAKE_TIMEOUT || !clock_is_valid(until)) {
            errno = interrupted ? EINTR : reason == WAKE_TIMEOUT ? ETIMEDOUT : EINVAL;
            return -1;
        }
    }
    note_taken(self, semaphore);
    errno = saved_errno;
    return 0;
}

EXPORT int sem_wait(sem_t *semaphore) {
    return scheduled_thread() ? semaphore_wait(semaphore, CLOCK_REALTIME, NULL, CALLER)
                              : REAL(sem_wait)(semaphore);
}

EXPORT int sem_timedwait(sem_t *semaphore, const struct timespec *until) {
    if (!scheduled_thread())
        return REAL(sem_timedwait)(semaphore, REAL_TIME(CLOCK_REALTIME, until));
    return semaphore_wait(semaphore, CLOCK_REALTIME, until, CALLER);
}

EXPORT int sem_clockwait(sem_t *semaphore, clockid_t clock, const struct timespec *until) {
    if (!scheduled_thread())
        return REAL(sem_clockwait)(semaphore, clock, REAL_TIME(clock, until));
    return semaphore_wait(semaphore, clock, until, CALLER);
}

EXPORT int sem_trywait(sem_t *semaphore) {
    struct thread *self = scheduled_thread();
    if (self)
        sched_point(self, POINT_SYNC, CALLER);
    int status = REAL(sem_trywait)(semaphore);
    if (self && status == 0)
        note_taken(self, semaphore);
    return status;
}

EXPORT int sem_post(sem_t *semaphore) {
    if (scheduled_thread())
        sched_point(this_thread, POINT_SYNC, CALLER);
    int status = REAL(sem_post)(semaphore);
    lock_note_release(semaphore);
    sched_release(WAIT_SEMAPHORE, semaphore, CALLER);
    return status;
}

// The start of glibc's barrier. A modelled wait leaves it as it is; those who have arrived are the blocked
// threads.
struct barrier_head {
    unsigned entered, round, count;
    int shared;
};

EXPORT int pthread_barrier_wait(pthread_barrier_t *barrier) {
    struct thread *self = scheduled_thread();
    const struct barrier_head *head = (const void *)barrier;
    if (!self || head->shared)
        return REAL(pthread_barrier_wait)(barrier);
    sched_point(self, POINT_SYNC, CALLER);
    sanitizer_release(barrier);
    unsigned arrived = 0;
    self->barrier = barrier;
    EACH_THREAD (thread)
        arrived += thread->barrier == barrier;
    bool last = arrived >= head->count;
    if (last) {
        EACH_THREAD (thread)
            if (thread->barrier == barrier)
                thread->barrier = NULL;
        sched_release(WAIT_BARRIER, barrier, CALLER);
    }
    while (self->barrier)
        sched_block(self, (struct wait){.kind = WAIT_BARRIER, .object = barrier, .deadline = NEVER});
    sanitizer_acquire(barrier);
    return last ? PTHREAD_BARRIER_SERIAL_THREAD : 0;
}
