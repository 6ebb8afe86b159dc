// A data loader that prepares batches ahead of their use, on a thread of its own. It is correct: it only
// happens to allocate from the profiler's heap, as all native code in a profiled process does.
#ifndef SPECIMEN_LOADER_H
#define SPECIMEN_LOADER_H

#include "heap.h"

struct batch {
    double *values; // NULL if the batch could not be loaded.
    size_t count;
    size_t number;  // From 1.
    char error[32]; // Set only if there are no values.
};

struct loader;

// Starts the thread. NULL, with errno set, if it cannot. The heap must outlive the loader and its batches.
struct loader *loader_start(struct heap *heap, size_t batch_count, size_t batch_size);
// Joins the thread and frees the loader. No other call may be under way.
void loader_stop(struct loader *loader);

// Waits for the next batch, which the caller frees. After the last it returns NULL with errno 0, or with
// ENOMEM if the loader gave up early. Any thread may call.
struct batch *loader_next(struct loader *loader);
void batch_free(struct heap *heap, struct batch *batch);

#endif
