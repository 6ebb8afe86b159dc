// Correct uses of mutexes, read-write locks, spin locks and once controls.
#include "common/scenario.h"

#include <semaphore.h>
#include <stdatomic.h>
#include <unistd.h>

static pthread_mutex_t mutex;
static pthread_rwlock_t rwlock = PTHREAD_RWLOCK_INITIALIZER;
static pthread_spinlock_t spin;

static void make_mutex(pthread_mutex_t *made, int (*set)(pthread_mutexattr_t *, int), int value) {
    pthread_mutexattr_t attributes;
    pthread_mutexattr_init(&attributes);
    CHECK(set(&attributes, value) == 0 && pthread_mutex_init(made, &attributes) == 0);
}

static void *lock_each_way(void *index) {
    struct timespec wall = after_ms(CLOCK_REALTIME, LONG_MS), steady = after_ms(CLOCK_MONOTONIC, LONG_MS);
    if ((intptr_t)index == 0)
        CHECK(pthread_mutex_lock(&mutex) == 0);
    else if ((intptr_t)index == 1)
        CHECK(pthread_mutex_timedlock(&mutex, &wall) == 0);
    else if ((intptr_t)index == 2)
        CHECK(pthread_mutex_clocklock(&mutex, CLOCK_MONOTONIC, &steady) == 0);
    else
        while (pthread_mutex_trylock(&mutex) != 0)
            sched_yield();
    exclusive_step();
    CHECK(pthread_mutex_unlock(&mutex) == 0);
    return NULL;
}

static void mutex_kinds(void) {
    static const int kinds[] = {PTHREAD_MUTEX_NORMAL, PTHREAD_MUTEX_RECURSIVE, PTHREAD_MUTEX_ERRORCHECK,
                                PTHREAD_MUTEX_ADAPTIVE_NP};
    for (int i = 0; i < 4; i++) {
        make_mutex(&mutex, pthread_mutexattr_settype, kinds[i]);
        together(4, lock_each_way);
        CHECK(pthread_mutex_destroy(&mutex) == 0);
    }
    make_mutex(&mutex, pthread_mutexattr_setprotocol, PTHREAD_PRIO_INHERIT);
    together(4, lock_each_way);
}

static void *lock_twice(void *index) {
    CHECK(pthread_mutex_lock(&mutex) == 0);
    lock_each_way(index);
    exclusive_step();
    CHECK(pthread_mutex_unlock(&mutex) == 0);
    return NULL;
}

static void mutex_recursion(void) {
    make_mutex(&mutex, pthread_mutexattr_settype, PTHREAD_MUTEX_RECURSIVE);
    together(4, lock_twice);
}

static void *fail_to_lock(void *unused) {
    int64_t began = now_ms(CLOCK_REALTIME);
    struct timespec until = after_ms(CLOCK_REALTIME, 50);
    CHECK(pthread_mutex_trylock(&mutex) == EBUSY);
    CHECK(pthread_mutex_unlock(&mutex) == EPERM);
    CHECK(pthread_mutex_timedlock(&mutex, &(struct timespec){0, -1}) == EINVAL);
    CHECK(pthread_mutex_timedlock(&mutex, &until) == ETIMEDOUT);
    CHECK(now_ms(CLOCK_REALTIME) >= began + 50);
    return unused;
}

static void mutex_errors(void) {
    make_mutex(&mutex, pthread_mutexattr_settype, PTHREAD_MUTEX_ERRORCHECK);
    CHECK(pthread_mutex_lock(&mutex) == 0);
    CHECK(pthread_mutex_lock(&mutex) == EDEADLK);
    together(2, fail_to_lock);
    CHECK(pthread_mutex_unlock(&mutex) == 0);
}

static void *die_with_lock(void *locked) {
    pthread_mutex_lock(&mutex);
    sem_post(locked);
    sched_yield();
    return NULL;
}

static void mutex_whose_owner_dies(void) {
    sem_t locked;
    sem_init(&locked, 0, 0);
    make_mutex(&mutex, pthread_mutexattr_setrobust, PTHREAD_MUTEX_ROBUST);
    pthread_t owner = spawn(die_with_lock, &locked);
    sem_wait(&locked);
    CHECK(pthread_mutex_lock(&mutex) == EOWNERDEAD);
    CHECK(pthread_mutex_consistent(&mutex) == 0 && pthread_mutex_unlock(&mutex) == 0);
    join(owner);
}

static atomic_int readers, writers;

static void *read_and_write(void *index) {
    struct timespec until = after_ms(CLOCK_REALTIME, LONG_MS);
    int way = (int)(intptr_t)index;
    while (way == 2 && pthread_rwlock_tryrdlock(&rwlock) != 0)
        sched_yield();
    CHECK(way == 2 ||
          (way ? pthread_rwlock_timedrdlock(&rwlock, &until) : pthread_rwlock_rdlock(&rwlock)) == 0);
    readers++;
    sched_yield();
    CHECK(!writers);
    readers--;
    pthread_rwlock_unlock(&rwlock);
    while (way == 2 && pthread_rwlock_trywrlock(&rwlock) != 0)
        sched_yield();
    CHECK(way == 2 ||
          (way ? pthread_rwlock_timedwrlock(&rwlock, &until) : pthread_rwlock_wrlock(&rwlock)) == 0);
    writers++;
    exclusive_step();
    CHECK(!readers && pthread_rwlock_rdlock(&rwlock) == EDEADLK);
    writers--;
    pthread_rwlock_unlock(&rwlock);
    return NULL;
}

static void rwlock_forms(void) {
    together(3, read_and_write);
    struct timespec until = after_ms(CLOCK_MONOTONIC, 20);
    CHECK(pthread_rwlock_rdlock(&rwlock) == 0);
    CHECK(pthread_rwlock_clockwrlock(&rwlock, CLOCK_MONOTONIC, &until) == ETIMEDOUT);
}

static void *read_until_written(void *index) {
    usleep((useconds_t)(intptr_t)index * 500); // The two readers overlap, so the lock is never free.
    if ((intptr_t)index == 2) {
        pthread_rwlock_wrlock(&rwlock);
        writers = 1;
        pthread_rwlock_unlock(&rwlock);
    }
    while (!writers) {
        pthread_rwlock_rdlock(&rwlock);
        usleep(1000);
        pthread_rwlock_unlock(&rwlock);
    }
    return NULL;
}

static void rwlock_that_prefers_writers(void) {
    pthread_rwlockattr_t attributes;
    pthread_rwlockattr_init(&attributes);
    pthread_rwlockattr_setkind_np(&attributes, PTHREAD_RWLOCK_PREFER_WRITER_NONRECURSIVE_NP);
    pthread_rwlock_init(&rwlock, &attributes);
    together(3, read_until_written);
}

static void *take_spin_lock(void *tries) {
    while (tries ? pthread_spin_trylock(&spin) : pthread_spin_lock(&spin))
        sched_yield();
    exclusive_step();
    pthread_spin_unlock(&spin);
    return NULL;
}

static void spin_lock_forms(void) {
    pthread_spin_init(&spin, PTHREAD_PROCESS_PRIVATE);
    together(3, take_spin_lock);
}

static void locks_shared_with_a_child(void) {
    struct {
        pthread_mutex_t mutex;
        pthread_rwlock_t rwlock;
        pthread_spinlock_t spin;
        sem_t taken;
    } *shared = shared_memory(sizeof *shared);
    pthread_rwlockattr_t attributes;
    pthread_rwlockattr_init(&attributes);
    pthread_rwlockattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
    pthread_rwlock_init(&shared->rwlock, &attributes);
    make_mutex(&shared->mutex, pthread_mutexattr_setpshared, PTHREAD_PROCESS_SHARED);
    pthread_spin_init(&shared->spin, PTHREAD_PROCESS_SHARED);
    sem_init(&shared->taken, 1, 0);
    pid_t child = fork();
    for (int side = 0; side < 2; side++) { // The child takes all three first.
        if (side == (child != 0)) {
            CHECK(pthread_mutex_lock(&shared->mutex) == 0);
            CHECK(pthread_rwlock_wrlock(&shared->rwlock) == 0);
            CHECK(pthread_spin_lock(&shared->spin) == 0);
        }
        if (side == 0)
            CHECK((child ? sem_wait : sem_post)(&shared->taken) == 0);
    }
    if (child == 0) {
        usleep(1000);
        pthread_mutex_unlock(&shared->mutex);
        usleep(1000);
        pthread_rwlock_unlock(&shared->rwlock);
        usleep(3000);
        pthread_spin_unlock(&shared->spin);
        _exit(0);
    }
    reap(child);
}

static int initialized;

static void initialize(void) {
    exclusive_step();
    initialized++;
}

static void *initialize_once(void *unused) {
    static pthread_once_t control = PTHREAD_ONCE_INIT;
    CHECK(pthread_once(&control, initialize) == 0 && initialized == 1);
    return unused;
}

static void once(void) {
    together(3, initialize_once);
}

const struct scenario scenarios[] = {SCENARIO(mutex_kinds),
                                     SCENARIO(mutex_recursion),
                                     SCENARIO(mutex_errors),
                                     SCENARIO(mutex_whose_owner_dies),
                                     SCENARIO(rwlock_forms),
                                     SCENARIO(rwlock_that_prefers_writers),
                                     SCENARIO(spin_lock_forms),
                                     SCENARIO(locks_shared_with_a_child),
                                     SCENARIO(once),
                                     {0}};
