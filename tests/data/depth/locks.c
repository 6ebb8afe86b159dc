// Each scenario misuses a lock on some schedules, and with -DFIXED on none.
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <string.h>

#ifdef FIXED
enum { IS_FIXED = true };
#else
enum { IS_FIXED = false };
#endif

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_rwlock_t rwlock = PTHREAD_RWLOCK_INITIALIZER;
static pthread_cond_t cond = PTHREAD_COND_INITIALIZER;
static atomic_bool is_done;

static void *announce_early(void *unused) {
    is_done = true;
    pthread_mutex_lock(&mutex);
    pthread_mutex_unlock(&mutex);
    return unused;
}

static void *announce_inside(void *unused) {
    pthread_mutex_lock(&mutex);
    is_done = true;
    pthread_mutex_unlock(&mutex);
    return unused;
}

static void *announce_while_reading(void *unused) {
    pthread_rwlock_rdlock(&rwlock);
    is_done = true;
    pthread_rwlock_unlock(&rwlock);
    return unused;
}

static void *unlock_after_trying(void *unused) {
    if (pthread_mutex_trylock(&mutex) == 0 || !IS_FIXED)
        pthread_mutex_unlock(&mutex);
    return unused;
}

static void *await_end(void *unused) {
    pthread_mutex_lock(&mutex);
    while (!is_done)
        pthread_cond_wait(&cond, &mutex);
    pthread_mutex_unlock(&mutex);
    return unused;
}

static void tear_down_when_done(void *(*work)(void *)) {
    pthread_t worker;
    pthread_create(&worker, NULL, work, NULL);
    while (!is_done)
        sched_yield();
    if (IS_FIXED)
        pthread_join(worker, NULL);
    if (work == announce_while_reading)
        pthread_rwlock_destroy(&rwlock);
    else
        pthread_mutex_destroy(&mutex);
    if (!IS_FIXED)
        pthread_join(worker, NULL);
}

static void try_together(void) {
    pthread_t worker;
    pthread_create(&worker, NULL, unlock_after_trying, NULL);
    pthread_mutex_lock(&mutex);
    announce_while_reading(NULL);
    pthread_mutex_unlock(&mutex);
    pthread_join(worker, NULL);
}

static void end_the_waiter(void) {
    pthread_t worker;
    pthread_create(&worker, NULL, await_end, NULL);
    announce_inside(NULL);
    if (IS_FIXED)
        pthread_cond_broadcast(&cond);
    pthread_cond_destroy(&cond);
    pthread_join(worker, NULL);
}

int main(int argc, char **argv) {
    const char *name = argv[argc - 1];
    if (!strcmp(name, "destroyed"))
        tear_down_when_done(announce_early);
    if (!strcmp(name, "held"))
        tear_down_when_done(announce_inside);
    if (!strcmp(name, "read"))
        tear_down_when_done(announce_while_reading);
    if (!strcmp(name, "foreign"))
        try_together();
    if (!strcmp(name, "awaited"))
        end_the_waiter();
}
