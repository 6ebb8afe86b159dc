#include "workers.h"

#include <errno.h>

// The jobs that this thread is in the middle of, and so cannot wait for. Under the default model its first
// use would allocate, and abort on failure.
static _Thread_local unsigned jobs_entered __attribute__((tls_model("initial-exec")));

void workers_init(struct workers *workers) {
    *workers = (struct workers){.ready_end = &workers->ready};
    pthread_mutex_init(&workers->control_lock, NULL);
    pthread_mutex_init(&workers->lock, NULL);
    pthread_cond_init(&workers->has_work, NULL);
    pthread_cond_init(&workers->idle, NULL);
}

void workers_destroy(struct workers *workers) {
    pthread_cond_destroy(&workers->idle);
    pthread_cond_destroy(&workers->has_work);
    pthread_mutex_destroy(&workers->lock);
    pthread_mutex_destroy(&workers->control_lock);
}

// Called with the lock, which it drops while the job runs.
static void run_first_ready(struct workers *workers) {
    struct job *job = workers->ready;
    if (!(workers->ready = job->next))
        workers->ready_end = &workers->ready;
    bool has_more = workers->ready != NULL;
    pthread_mutex_unlock(&workers->lock);
    if (has_more)
        pthread_cond_signal(&workers->has_work);
    jobs_entered++;
    job->run(job);
    jobs_entered--;
    pthread_mutex_lock(&workers->lock);
    if (--workers->unfinished == 0) {
        pthread_cond_broadcast(&workers->idle);
        if (workers->stopping)
            pthread_cond_broadcast(&workers->has_work);
    }
}

static void *serve(void *argument) {
    struct workers *workers = argument;
    pthread_mutex_lock(&workers->lock);
    while (!workers->stopping || workers->unfinished) {
        if (workers->ready)
            run_first_ready(workers);
        else
            pthread_cond_wait(&workers->has_work, &workers->lock);
    }
    workers->serving--;
    pthread_mutex_unlock(&workers->lock);
    return NULL;
}

static void join_threads(struct workers *workers) {
    pthread_mutex_lock(&workers->lock);
    workers->stopping = true;
    pthread_cond_broadcast(&workers->has_work);
    pthread_mutex_unlock(&workers->lock);
    while (workers->thread_count)
        pthread_join(workers->threads[--workers->thread_count], NULL);
}

static int create_threads(struct workers *workers, size_t count) {
    int error = 0;
    pthread_mutex_lock(&workers->lock);
    workers->stopping = false;
    while (workers->thread_count < count &&
           !(error = pthread_create(&workers->threads[workers->thread_count], NULL, serve, workers)))
        workers->thread_count++;
    workers->serving = workers->thread_count;
    pthread_mutex_unlock(&workers->lock);
    if (error)
        join_threads(workers);
    return error;
}

int workers_start(struct workers *workers, size_t count) {
    if (jobs_entered)
        return EDEADLK;
    if (count < 1 || count > ENGINE_MAX_WORKERS)
        return EINVAL;
    pthread_mutex_lock(&workers->control_lock);
    int error = workers->thread_count ? EBUSY : create_threads(workers, count);
    pthread_mutex_unlock(&workers->control_lock);
    return error;
}

int workers_stop(struct workers *workers) {
    if (jobs_entered)
        return EDEADLK;
    pthread_mutex_lock(&workers->control_lock);
    join_threads(workers);
    pthread_mutex_unlock(&workers->control_lock);
    return 0;
}

int workers_wait(struct workers *workers) {
    if (jobs_entered)
        return EDEADLK;
    pthread_mutex_lock(&workers->lock);
    while (workers->unfinished)
        pthread_cond_wait(&workers->idle, &workers->lock);
    pthread_mutex_unlock(&workers->lock);
    return 0;
}

void workers_expect(struct workers *workers) {
    pthread_mutex_lock(&workers->lock);
    workers->unfinished++;
    pthread_mutex_unlock(&workers->lock);
}

void workers_add(struct workers *workers, struct job *job) {
    pthread_mutex_lock(&workers->lock);
    job->next = NULL;
    *workers->ready_end = job;
    workers->ready_end = &job->next;
    pthread_mutex_unlock(&workers->lock);
}

void workers_wake(struct workers *workers) {
    pthread_mutex_lock(&workers->lock);
    while (workers->ready && !workers->serving)
        run_first_ready(workers);
    bool has_work = workers->ready != NULL;
    pthread_mutex_unlock(&workers->lock);
    if (has_work)
        pthread_cond_signal(&workers->has_work);
}
