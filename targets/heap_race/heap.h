// A memory profiler's replacement heap for small blocks, which takes a sample every so many allocated bytes.
//
// The bug: only the page supply is locked. Two threads in one size class can be handed the same block.
// With -DFIXED, one lock covers the size classes too.
#ifndef SPECIMEN_HEAP_H
#define SPECIMEN_HEAP_H

#include <stdbool.h>
#include <stddef.h>

enum { HEAP_LARGEST_BLOCK = 512 };

struct heap;

// NULL if memory is short. The heap never grows.
struct heap *heap_create(void);
// Frees every block with it.
void heap_destroy(struct heap *heap);

// The rest may be called from any thread.

// NULL if the size is over HEAP_LARGEST_BLOCK or the heap is full.
void *heap_allocate(struct heap *heap, size_t size);
void heap_free(struct heap *heap, void *block);
bool heap_owns(const struct heap *heap, const void *pointer);
size_t heap_block_size(const struct heap *heap, const void *block);
// How many samples were taken since the last call.
size_t heap_take_samples(struct heap *heap);

#endif
