#include "heap.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdlib.h>

enum { SMALLEST_BLOCK = 16, CLASS_COUNT = 6, PAGE_BYTES = 4096, PAGE_COUNT = 64, SAMPLE_BYTES = 256 };
_Static_assert(SMALLEST_BLOCK << (CLASS_COUNT - 1) == HEAP_LARGEST_BLOCK, "one class for each power of two");

struct free_block {
    struct free_block *next;
};

struct size_class {
    struct free_block *free_list;
    char *bump; // The next unused block of the newest page; on a page boundary, there is none.
    size_t unsampled_bytes;
};

struct heap {
    struct size_class classes[CLASS_COUNT];
    pthread_mutex_t class_lock;
    pthread_mutex_t page_lock;
    char *pages;
    size_t pages_used;
    unsigned char class_of_page[PAGE_COUNT];
    atomic_size_t samples;
};

#ifdef FIXED
#define LOCK_CLASSES(heap) pthread_mutex_lock(&(heap)->class_lock)
#define UNLOCK_CLASSES(heap) pthread_mutex_unlock(&(heap)->class_lock)
#else
#define LOCK_CLASSES(heap) ((void)0)
#define UNLOCK_CLASSES(heap) ((void)0)
#endif

struct heap *heap_create(void) {
    struct heap *heap = calloc(1, sizeof *heap);
    if (!heap)
        return NULL;
    heap->pages = aligned_alloc(PAGE_BYTES, PAGE_COUNT * PAGE_BYTES);
    if (!heap->pages) {
        free(heap);
        return NULL;
    }
    pthread_mutex_init(&heap->class_lock, NULL);
    pthread_mutex_init(&heap->page_lock, NULL);
    return heap;
}

void heap_destroy(struct heap *heap) {
    pthread_mutex_destroy(&heap->class_lock);
    pthread_mutex_destroy(&heap->page_lock);
    free(heap->pages);
    free(heap);
}

static size_t size_of_class(unsigned index) {
    return (size_t)SMALLEST_BLOCK << index;
}

static unsigned class_of_block(const struct heap *heap, const void *block) {
    return heap->class_of_page[((const char *)block - heap->pages) / PAGE_BYTES];
}

static char *take_page(struct heap *heap, unsigned index) {
    char *page = NULL;
    pthread_mutex_lock(&heap->page_lock);
    if (heap->pages_used < PAGE_COUNT) {
        heap->class_of_page[heap->pages_used] = index;
        page = heap->pages + heap->pages_used++ * PAGE_BYTES;
    }
    pthread_mutex_unlock(&heap->page_lock);
    return page;
}

static void *take_block(struct heap *heap, unsigned index) {
    struct size_class *class = &heap->classes[index];
    struct free_block *recycled = class->free_list;
    if (recycled) {
        class->free_list = recycled->next;
        return recycled;
    }
    char *fresh = class->bump;
    if ((uintptr_t)fresh % PAGE_BYTES == 0 && !(fresh = take_page(heap, index)))
        return NULL;
    class->bump = fresh + size_of_class(index);
    return fresh;
}

static void count_toward_sample(struct heap *heap, unsigned index) {
    struct size_class *class = &heap->classes[index];
    class->unsampled_bytes += size_of_class(index);
    if (class->unsampled_bytes >= SAMPLE_BYTES) {
        class->unsampled_bytes = 0;
        atomic_fetch_add_explicit(&heap->samples, 1, memory_order_relaxed);
    }
}

void *heap_allocate(struct heap *heap, size_t size) {
    if (size > HEAP_LARGEST_BLOCK)
        return NULL;
    unsigned index = 0;
    while (size_of_class(index) < size)
        index++;
    LOCK_CLASSES(heap);
    void *block = take_block(heap, index);
    if (block)
        count_toward_sample(heap, index);
    UNLOCK_CLASSES(heap);
    return block;
}

void heap_free(struct heap *heap, void *block) {
    struct size_class *class = &heap->classes[class_of_block(heap, block)];
    struct free_block *freed = block;
    LOCK_CLASSES(heap);
    freed->next = class->free_list;
    class->free_list = freed;
    UNLOCK_CLASSES(heap);
}

bool heap_owns(const struct heap *heap, const void *pointer) {
    return (uintptr_t)pointer - (uintptr_t)heap->pages < PAGE_COUNT * PAGE_BYTES;
}

size_t heap_block_size(const struct heap *heap, const void *block) {
    return size_of_class(class_of_block(heap, block));
}

size_t heap_take_samples(struct heap *heap) {
    return atomic_exchange_explicit(&heap->samples, 0, memory_order_relaxed);
}
