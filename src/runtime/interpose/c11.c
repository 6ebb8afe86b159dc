// C11 threads. glibc builds them on its own internals, past our wrappers, so they are rebuilt here on
// pthreads.
#include "runtime/base/base.h"

#include <pthread.h>
#include <sched.h>
#include <threads.h>

static int result_of(int status) {
    return !status               ? thrd_success
           : status == EBUSY     ? thrd_busy
           : status == ETIMEDOUT ? thrd_timedout
           : status == ENOMEM    ? thrd_nomem
                                 : thrd_error;
}

EXPORT int thrd_create(thrd_t *thread, thrd_start_t start, void *argument) {
    // The int comes back in the low half of the pointer, where thrd_join() and thrd_exit() keep it too.
    return result_of(pthread_create(thread, NULL, (void *(*)(void *))(uintptr_t)start, argument));
}

EXPORT int thrd_join(thrd_t thread, int *result) {
    void *returned = NULL;
    int status = pthread_join(thread, &returned);
    if (result)
        *result = (int)(uintptr_t)returned;
    return result_of(status);
}

EXPORT void thrd_yield(void) {
    sched_yield();
}

EXPORT int thrd_sleep(const struct timespec *span, struct timespec *left) {
    int status = clock_nanosleep(CLOCK_REALTIME, 0, span, left);
    return !status ? 0 : status == EINTR ? -1 : -2;
}

EXPORT int mtx_lock(mtx_t *mutex) {
    return result_of(pthread_mutex_lock((pthread_mutex_t *)mutex));
}

EXPORT int mtx_trylock(mtx_t *mutex) {
    return result_of(pthread_mutex_trylock((pthread_mutex_t *)mutex));
}

EXPORT int mtx_timedlock(mtx_t *mutex, const struct timespec *until) {
    return result_of(pthread_mutex_timedlock((pthread_mutex_t *)mutex, until));
}

EXPORT int mtx_unlock(mtx_t *mutex) {
    return result_of(pthread_mutex_unlock((pthread_mutex_t *)mutex));
}

EXPORT int cnd_wait(cnd_t *cond, mtx_t *mutex) {
    return result_of(pthread_cond_wait((pthread_cond_t *)cond, (pthread_mutex_t *)mutex));
}

EXPORT int cnd_timedwait(cnd_t *cond, mtx_t *mutex, const struct timespec *until) {
    return result_of(pthread_cond_timedwait((pthread_cond_t *)cond, (pthread_mutex_t *)mutex, until));
}

EXPORT int cnd_signal(cnd_t *cond) {
    return result_of(pthread_cond_signal((pthread_cond_t *)cond));
}

EXPORT int cnd_broadcast(cnd_t *cond) {
    return result_of(pthread_cond_broadcast((pthread_cond_t *)cond));
}

EXPORT void call_once(once_flag *flag, void (*initialize)(void)) {
    pthread_once((pthread_once_t *)flag, initialize);
}
