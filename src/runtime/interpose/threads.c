// Creating, joining, cancelling and placing threads.
#include "runtime/sched/threads.h"
#include "runtime/levers/syscall.h"
#include "runtime/process/run.h"
#include "runtime/sched/clock.h"
#include "runtime/sched/processor.h"

#include <unistd.h>

EXPORT int pthread_create(pthread_t *handle, const pthread_attr_t *attributes, void *(*start)(void *),
                          void *argument) {
    runtime_start(); // A library's constructor may run before ours.
    if (syscall_fails(EAGAIN, CALLER))
        return EAGAIN;
    if (scheduled_thread() && scheduler.created < MAX_THREADS)
        return thread_create(handle, attributes, start, argument, CALLER);
    count_loss(LIMIT_THREADS, scheduled_thread() != NULL);
    return REAL(pthread_create)(handle, attributes, start, argument);
}

EXPORT int pthread_join(pthread_t handle, void **result) {
    return scheduled_thread() ? thread_join(handle, result, NEVER, 0, CALLER)
                              : REAL(pthread_join)(handle, result);
}

EXPORT int pthread_tryjoin_np(pthread_t handle, void **result) {
    return scheduled_thread() ? thread_join(handle, result, 0, EBUSY, CALLER)
                              : REAL(pthread_tryjoin_np)(handle, result);
}

EXPORT int pthread_clockjoin_np(pthread_t handle, void **result, clockid_t clock,
                                const struct timespec *until) {
    if (!scheduled_thread())
        return REAL(pthread_clockjoin_np)(handle, result, clock, REAL_TIME(clock, until));
    return thread_join(handle, result, clock_deadline(clock, until), ETIMEDOUT, CALLER);
}

EXPORT int pthread_timedjoin_np(pthread_t handle, void **result, const struct timespec *until) {
    if (!scheduled_thread())
        return REAL(pthread_timedjoin_np)(handle, result, REAL_TIME(CLOCK_REALTIME, until));
    return thread_join(handle, result, clock_deadline(CLOCK_REALTIME, until), ETIMEDOUT, CALLER);
}

EXPORT int pthread_cancel(pthread_t handle) {
    struct thread *thread = scheduled_thread() ? thread_with_handle(handle) : NULL;
    return thread ? thread_cancel(thread) : REAL(pthread_cancel)(handle);
}

EXPORT int sched_yield(void) {
    struct thread *self = scheduled_thread();
    if (!self)
        return (int)SYS(sched_yield);
    sched_point(self, POINT_SYNC, CALLER);
    sched_yield_turn(self);
    return 0;
}

EXPORT int sched_getaffinity(pid_t pid, size_t size, cpu_set_t *set) {
    int status = REAL(sched_getaffinity)(pid, size, set);
    if (status == 0 && processors_given() && (pid == 0 || pid == getpid()))
        copy_bytes(set, processors_given(), size < sizeof *set ? size : sizeof *set);
    return status;
}

EXPORT int pthread_getaffinity_np(pthread_t handle, size_t size, cpu_set_t *set) {
    return processors_given() ? (sched_getaffinity(0, size, set) ? errno : 0)
                              : REAL(pthread_getaffinity_np)(handle, size, set);
}

EXPORT int sched_setaffinity(pid_t pid, size_t size, const cpu_set_t *set) {
    processor_release();
    return REAL(sched_setaffinity)(pid, size, set);
}
