// Correct uses of condition variables, semaphores, barriers, raw futexes and C11's threads.
#include "common/scenario.h"

#include <limits.h>
#include <linux/futex.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <sys/syscall.h>
#include <threads.h>
#include <unistd.h>

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t cond = PTHREAD_COND_INITIALIZER;
static int tokens;

static void *trade_tokens(void *index) {
    struct timespec wall = after_ms(CLOCK_REALTIME, LONG_MS), steady = after_ms(CLOCK_MONOTONIC, LONG_MS);
    intptr_t way = (intptr_t)index;
    pthread_mutex_lock(&mutex);
    while (way < 3 && !tokens)
        CHECK((way == 0   ? pthread_cond_wait(&cond, &mutex)
               : way == 1 ? pthread_cond_timedwait(&cond, &mutex, &wall)
                          : pthread_cond_clockwait(&cond, &mutex, CLOCK_MONOTONIC, &steady)) == 0);
    exclusive_step();
    tokens += way < 3 ? -1 : way - 2;
    pthread_mutex_unlock(&mutex);
    if (way >= 3)
        (way == 3 ? pthread_cond_signal : pthread_cond_broadcast)(&cond);
    return NULL;
}

static void cond_forms(void) {
    together(5, trade_tokens);
    CHECK(tokens == 0 && pthread_cond_destroy(&cond) == 0);
}

static void cond_timeout_on_its_own_clock(void) {
    pthread_condattr_t attributes;
    pthread_condattr_init(&attributes);
    pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
    pthread_cond_init(&cond, &attributes);
    int64_t began = now_ms(CLOCK_MONOTONIC);
    struct timespec until = after_ms(CLOCK_MONOTONIC, 200);
    pthread_mutex_lock(&mutex);
    while (pthread_cond_timedwait(&cond, &mutex, &until) != ETIMEDOUT)
        continue;
    CHECK(now_ms(CLOCK_MONOTONIC) >= began + 200 && pthread_mutex_trylock(&mutex) == EBUSY);
}

static sem_t semaphore;

static void *wait_each_way(void *index) {
    struct timespec wall = after_ms(CLOCK_REALTIME, LONG_MS), steady = after_ms(CLOCK_MONOTONIC, LONG_MS);
    intptr_t way = (intptr_t)index;
    while (way == 3 && sem_trywait(&semaphore) != 0)
        sched_yield();
    CHECK(way == 3 || (way == 0   ? sem_wait(&semaphore)
                       : way == 1 ? sem_timedwait(&semaphore, &wall)
                                  : sem_clockwait(&semaphore, CLOCK_MONOTONIC, &steady)) == 0);
    exclusive_step();
    CHECK(sem_post(&semaphore) == 0);
    return NULL;
}

static void semaphore_forms(void) {
    sem_init(&semaphore, 0, 1);
    together(4, wait_each_way);
    struct timespec until = after_ms(CLOCK_REALTIME, 20);
    CHECK(sem_wait(&semaphore) == 0);
    CHECK(sem_timedwait(&semaphore, &until) == -1 && errno == ETIMEDOUT);
}

static pthread_barrier_t barrier;
static atomic_int arrivals, serials;

static void *meet(void *unused) {
    for (int round = 1; round <= 3; round++) {
        arrivals++;
        serials += pthread_barrier_wait(&barrier) != 0;
        CHECK(arrivals >= 3 * round);
    }
    return unused;
}

static void barrier_rounds(void) {
    pthread_barrier_init(&barrier, NULL, 3);
    together(3, meet);
    CHECK(serials == 3 && pthread_barrier_destroy(&barrier) == 0);
}

static void waits_shared_with_a_child(void) {
    struct {
        pthread_mutex_t mutex;
        pthread_cond_t cond;
        pthread_barrier_t barrier;
        int turn;
    } *shared = shared_memory(sizeof *shared);
    pthread_mutexattr_t for_mutex;
    pthread_condattr_t for_cond;
    pthread_barrierattr_t for_barrier;
    pthread_mutexattr_init(&for_mutex);
    pthread_condattr_init(&for_cond);
    pthread_barrierattr_init(&for_barrier);
    pthread_mutexattr_setpshared(&for_mutex, PTHREAD_PROCESS_SHARED);
    pthread_condattr_setpshared(&for_cond, PTHREAD_PROCESS_SHARED);
    pthread_barrierattr_setpshared(&for_barrier, PTHREAD_PROCESS_SHARED);
    pthread_mutex_init(&shared->mutex, &for_mutex);
    pthread_cond_init(&shared->cond, &for_cond);
    pthread_barrier_init(&shared->barrier, &for_barrier, 2);
    pid_t child = fork();
    struct timespec until = after_ms(CLOCK_REALTIME, LONG_MS);
    for (int mine = child != 0; mine < 4; mine += 2) {
        pthread_mutex_lock(&shared->mutex);
        while (shared->turn != mine)
            CHECK(pthread_cond_timedwait(&shared->cond, &shared->mutex, &until) == 0);
        shared->turn++;
        pthread_cond_signal(&shared->cond);
        pthread_mutex_unlock(&shared->mutex);
    }
    pthread_barrier_wait(&shared->barrier);
    if (child == 0)
        _exit(0);
    reap(child);
}

static atomic_int word;

static long futex(int operation, int value, const struct timespec *time) {
    return syscall(SYS_futex, &word, operation, value, time, NULL, FUTEX_BITSET_MATCH_ANY);
}

static void *take_futex_lock(void *index) {
    struct timespec until = after_ms(CLOCK_MONOTONIC, LONG_MS);
    while (atomic_exchange(&word, 1))
        CHECK((index ? futex(FUTEX_WAIT_BITSET_PRIVATE, 1, &until) : futex(FUTEX_WAIT_PRIVATE, 1, NULL)) ==
                  0 ||
              errno == EAGAIN);
    exclusive_step();
    word = 0;
    CHECK(futex(FUTEX_WAKE_PRIVATE, 1, NULL) <= 1);
    return NULL;
}

static void futex_forms(void) {
    together(3, take_futex_lock);
    CHECK(futex(FUTEX_WAIT, 1, NULL) == -1 && errno == EAGAIN);
    CHECK(futex(FUTEX_WAIT, 0, &(struct timespec){0, 1000000}) == -1 && errno == ETIMEDOUT);
    CHECK(futex(FUTEX_WAKE, INT_MAX, NULL) == 0);
}

static mtx_t c11_mutex;
static cnd_t c11_cond;

static void prepare_c11(void) {
    exclusive_step();
    CHECK(mtx_init(&c11_mutex, mtx_timed) == thrd_success && cnd_init(&c11_cond) == thrd_success);
}

static int take_c11_turn(void *index) {
    static once_flag prepared = ONCE_FLAG_INIT;
    call_once(&prepared, prepare_c11);
    struct timespec until = after_ms(CLOCK_REALTIME, LONG_MS);
    CHECK((index ? mtx_timedlock(&c11_mutex, &until) : mtx_lock(&c11_mutex)) == thrd_success);
    while (tokens != 2 - (intptr_t)index)
        CHECK((index ? cnd_timedwait(&c11_cond, &c11_mutex, &until) : cnd_wait(&c11_cond, &c11_mutex)) ==
              thrd_success);
    CHECK(mtx_trylock(&c11_mutex) == thrd_busy);
    thrd_yield();
    CHECK(thrd_sleep(&(struct timespec){0, 1000000}, NULL) == 0);
    tokens++;
    cnd_broadcast(&c11_cond);
    mtx_unlock(&c11_mutex);
    if (index)
        thrd_exit(-(int)(intptr_t)index);
    return 0;
}

static void c11_threads(void) {
    thrd_t threads[3];
    for (intptr_t i = 0; i < 3; i++)
        CHECK(thrd_create(&threads[i], take_c11_turn, (void *)i) == thrd_success);
    for (int i = 0, result; i < 3; i++)
        CHECK(thrd_join(threads[i], &result) == thrd_success && result == -i);
}

const struct scenario scenarios[] = {SCENARIO(cond_forms),
                                     SCENARIO(cond_timeout_on_its_own_clock),
                                     SCENARIO(semaphore_forms),
                                     SCENARIO(barrier_rounds),
                                     SCENARIO(waits_shared_with_a_child),
                                     SCENARIO(futex_forms),
                                     SCENARIO(c11_threads),
                                     {0}};
