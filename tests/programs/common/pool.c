#include "pool.h"

#include <pthread.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t submitted = PTHREAD_COND_INITIALIZER;
static void (*next_job)(void);

static void take_lock(void) {
    pthread_mutex_lock(&lock);
}

static void drop_lock(void) {
    pthread_mutex_unlock(&lock);
}

static void *work(void *unused) {
    for (;;) {
        take_lock();
        while (!next_job)
            pthread_cond_wait(&submitted, &lock);
        void (*job)(void) = next_job;
        next_job = NULL;
        drop_lock();
        job();
    }
    return unused;
}

void pool_submit(void (*job)(void)) {
    take_lock();
    next_job = job;
    pthread_cond_signal(&submitted);
    drop_lock();
}

__attribute__((constructor)) static void start(void) {
    pthread_t worker;
    pthread_atfork(take_lock, drop_lock, drop_lock);
    pthread_create(&worker, NULL, work, NULL);
}
