// Slots of one size. The slot that was released last is handed out next, while it is still in the cache.
#ifndef SPECIMEN_POOL_H
#define SPECIMEN_POOL_H

#include <pthread.h>
#include <stddef.h>

struct pool {
    pthread_mutex_t lock;
    size_t slot_size;
    struct slot_header *free_list, *all;
};

void pool_init(struct pool *pool, size_t slot_size);
// Frees every slot with it.
void pool_destroy(struct pool *pool);

// Any thread may call these. NULL if memory is short.
void *pool_acquire(struct pool *pool);
// Aborts if the slot is not handed out.
void pool_release(struct pool *pool, void *slot);

#endif
