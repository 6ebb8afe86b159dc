#include "loader.h"

#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

enum { PREFETCH_DEPTH = 4 };

struct loader {
    struct heap *heap;
    size_t batch_count, batch_size;
    pthread_t thread;
    pthread_mutex_t lock;
    pthread_cond_t changed;
    struct batch *ready[PREFETCH_DEPTH];
    size_t produced, consumed;
    bool stopping, finished;
};

static struct batch *load_batch(const struct loader *loader, size_t number) {
    struct batch *batch = heap_allocate(loader->heap, sizeof *batch);
    if (!batch && !(batch = malloc(sizeof *batch)))
        return NULL;
    batch->number = number;
    batch->count = loader->batch_size;
    batch->values = calloc(batch->count, sizeof *batch->values);
    if (!batch->values) {
        snprintf(batch->error, sizeof batch->error, "no memory for the values");
        return batch;
    }
    for (size_t i = 0; i < batch->count; i++)
        batch->values[i] = (double)((number - 1) * batch->count + i);
    return batch;
}

void batch_free(struct heap *heap, struct batch *batch) {
    free(batch->values);
    if (heap_owns(heap, batch))
        heap_free(heap, batch);
    else
        free(batch);
}

// False if the loader is stopping, and the batch is still the caller's.
static bool offer(struct loader *loader, struct batch *batch) {
    pthread_mutex_lock(&loader->lock);
    while (!loader->stopping && loader->produced - loader->consumed == PREFETCH_DEPTH)
        pthread_cond_wait(&loader->changed, &loader->lock);
    bool taken = !loader->stopping;
    if (taken)
        loader->ready[loader->produced++ % PREFETCH_DEPTH] = batch;
    pthread_cond_broadcast(&loader->changed);
    pthread_mutex_unlock(&loader->lock);
    return taken;
}

static void announce(struct loader *loader, bool *flag) {
    pthread_mutex_lock(&loader->lock);
    *flag = true;
    pthread_cond_broadcast(&loader->changed);
    pthread_mutex_unlock(&loader->lock);
}

static void *prefetch(void *argument) {
    struct loader *loader = argument;
    for (size_t number = 1; number <= loader->batch_count; number++) {
        struct batch *batch = load_batch(loader, number);
        if (!batch)
            break;
        if (!offer(loader, batch)) {
            batch_free(loader->heap, batch);
            break;
        }
    }
    announce(loader, &loader->finished);
    return NULL;
}

static void loader_free(struct loader *loader) {
    pthread_cond_destroy(&loader->changed);
    pthread_mutex_destroy(&loader->lock);
    free(loader);
}

struct loader *loader_start(struct heap *heap, size_t batch_count, size_t batch_size) {
    struct loader *loader = malloc(sizeof *loader);
    if (!loader)
        return NULL;
    *loader = (struct loader){.heap = heap, .batch_count = batch_count, .batch_size = batch_size};
    pthread_mutex_init(&loader->lock, NULL);
    pthread_cond_init(&loader->changed, NULL);
    int error = pthread_create(&loader->thread, NULL, prefetch, loader);
    if (error) {
        loader_free(loader);
        errno = error;
        return NULL;
    }
    return loader;
}

void loader_stop(struct loader *loader) {
    announce(loader, &loader->stopping);
    pthread_join(loader->thread, NULL);
    while (loader->consumed < loader->produced)
        batch_free(loader->heap, loader->ready[loader->consumed++ % PREFETCH_DEPTH]);
    loader_free(loader);
}

struct batch *loader_next(struct loader *loader) {
    struct batch *batch = NULL;
    pthread_mutex_lock(&loader->lock);
    while (!loader->finished && loader->consumed == loader->produced)
        pthread_cond_wait(&loader->changed, &loader->lock);
    if (loader->consumed < loader->produced)
        batch = loader->ready[loader->consumed++ % PREFETCH_DEPTH];
    bool gave_up = !batch && loader->produced < loader->batch_count;
    pthread_cond_broadcast(&loader->changed);
    pthread_mutex_unlock(&loader->lock);
    errno = gave_up ? ENOMEM : 0;
    return batch;
}
