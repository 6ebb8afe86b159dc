// Puts Python's small objects on the profiler's heap, as preloading a malloc with PYTHONMALLOC=malloc does.
// Callers hold the GIL.
#ifndef SPECIMEN_OBJECT_HOOK_H
#define SPECIMEN_OBJECT_HOOK_H

#include "heap.h"

// Objects outlive a profile, so the hook stays for good, and the heap must too. Every call names the same
// heap.
void object_hook_start(struct heap *heap);
// New objects go back to Python's own allocator.
void object_hook_stop(void);

#endif
