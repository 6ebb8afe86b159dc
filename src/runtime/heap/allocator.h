// Where the target's memory comes from: the checking heap, or the allocator that the user or a sanitizer
// brought.
#pragma once

#include "runtime/sched/sched.h"

// The target calls an allocator. `function` is its name, for a report.
DECLARE_HOOK(on_allocator_call, void, (struct thread * self, const char *function));
// After the point of an allocation. Returns true to make it fail.
DECLARE_HOOK(fail_allocation, bool, (struct thread * self));

// While this is set, it is told of every new block of every allocator.
extern void (*allocator_observer)(const void *block, size_t size);
static inline void *allocator_observed(void *block, size_t size) {
    if (allocator_observer && block && size)
        allocator_observer(block, size);
    return block;
}

// The scheduling point before an allocation, for every kind of allocator. False if it is to fail.
bool allocation_point(struct thread *self, enum point_kind kind, uintptr_t caller);

// Whether the checking heap serves.
bool heap_is_in_use(void);
// As memalign(), calloc(), realloc() and free(), with no scheduling point. An alignment of 0 is malloc's.
void *allocator_allocate(size_t size, size_t alignment);
void *allocator_zeroed(size_t count, size_t size);
void *allocator_resize(void *block, size_t size);
void allocator_release(void *block);
