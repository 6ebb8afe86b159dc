// The engine's threads and its queue of jobs that are ready to run. Any thread may call.
#ifndef SPECIMEN_WORKERS_H
#define SPECIMEN_WORKERS_H

#include <pthread.h>

#include "engine.h"

struct job {
    void (*run)(struct job *self);
    struct job *next;
};

struct workers {
    pthread_mutex_t control_lock; // Held through a start or a stop. Guards the next two.
    pthread_t threads[ENGINE_MAX_WORKERS];
    size_t thread_count;

    pthread_mutex_t lock;
    pthread_cond_t has_work, idle;
    struct job *ready, **ready_end;
    size_t unfinished; // Expected, ready or running.
    size_t serving;    // Threads that will still take a job.
    bool stopping;
};

void workers_init(struct workers *workers);
void workers_destroy(struct workers *workers);

// As engine_start, engine_stop and engine_wait.
int workers_start(struct workers *workers, size_t count);
int workers_stop(struct workers *workers);
int workers_wait(struct workers *workers);

// Counts a job that will be added, now or when its turn comes.
void workers_expect(struct workers *workers);
// Wakes nobody, so that one workers_wake() can serve several jobs.
void workers_add(struct workers *workers, struct job *job);
// Sees that the ready jobs get run: by the caller, if there are no workers.
void workers_wake(struct workers *workers);

#endif
