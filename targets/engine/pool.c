#include "pool.h"

#include <jostle/annotations.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>

struct slot_header {
    _Alignas(max_align_t) struct slot_header *next_free;
    struct slot_header *next_of_all;
    bool live;
};

void pool_init(struct pool *pool, size_t slot_size) {
    *pool = (struct pool){.slot_size = slot_size};
    pthread_mutex_init(&pool->lock, NULL);
}

void pool_destroy(struct pool *pool) {
    for (struct slot_header *header = pool->all, *next; header; header = next) {
        next = header->next_of_all;
        free(header);
    }
    pthread_mutex_destroy(&pool->lock);
}

void *pool_acquire(struct pool *pool) {
    pthread_mutex_lock(&pool->lock);
    struct slot_header *header = pool->free_list;
    if (header) {
        pool->free_list = header->next_free;
    } else if ((header = malloc(sizeof *header + pool->slot_size))) {
        header->next_of_all = pool->all;
        pool->all = header;
    }
    if (header) {
        header->live = true;
        JOSTLE_POOL_ACQUIRE(header + 1, pool->slot_size);
    }
    pthread_mutex_unlock(&pool->lock);
    return header ? header + 1 : NULL;
}

void pool_release(struct pool *pool, void *slot) {
    struct slot_header *header = (struct slot_header *)slot - 1;
    pthread_mutex_lock(&pool->lock);
    JOSTLE_POOL_RELEASE(slot);
    if (!header->live) {
        fputs("pool_release: the slot is already free\n", stderr);
        abort();
    }
    header->live = false;
    header->next_free = pool->free_list;
    pool->free_list = header;
    pthread_mutex_unlock(&pool->lock);
}
