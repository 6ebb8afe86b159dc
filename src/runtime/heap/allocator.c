#include "runtime/heap/allocator.h"

#include "runtime/heap/heap.h"
#include "runtime/sched/clock.h"

#include <malloc.h>

void *__libc_malloc(size_t), *__libc_calloc(size_t, size_t), *__libc_realloc(void *, size_t);
void *__libc_memalign(size_t, size_t), __libc_free(void *);

void (*allocator_observer)(const void *block, size_t size);

static struct {
    enum { UNDECIDED, DECIDING, CHECKING, FOREIGN } choice;
    void *(*malloc)(size_t), *(*calloc)(size_t, size_t), *(*realloc)(void *, size_t),
        *(*memalign)(size_t, size_t);
    void (*free)(void *);
} next = {UNDECIDED, __libc_malloc, __libc_calloc, __libc_realloc, __libc_memalign, __libc_free};

#ifdef RUNTIME_IS_LINKED
// A sanitizer allocates while it starts, when dlsym() is not yet safe.
#define INTERCEPTOR(name) extern __typeof__(name) __interceptor_##name __attribute__((weak));
INTERCEPTOR(malloc)
INTERCEPTOR(calloc)
INTERCEPTOR(realloc)
INTERCEPTOR(memalign)
INTERCEPTOR(free)
#define FOREIGN_FUNCTION(name) (__interceptor_##name ? __interceptor_##name : REAL(name))
#else
#define FOREIGN_FUNCTION(name) REAL(name)
#endif

bool heap_is_in_use(void) {
    if (next.choice == UNDECIDED) {
        next.choice = DECIDING; // Meanwhile the checking heap serves, and its blocks are known by address.
        // The checking heap is made for one run in a process.
        bool foreign = IS_HOSTED || FOREIGN_FUNCTION(malloc) != __libc_malloc;
        if (foreign) {
            next.malloc = FOREIGN_FUNCTION(malloc);
            next.calloc = FOREIGN_FUNCTION(calloc);
            next.realloc = FOREIGN_FUNCTION(realloc);
            next.memalign = FOREIGN_FUNCTION(memalign);
            next.free = FOREIGN_FUNCTION(free);
        }
        next.choice = foreign ? FOREIGN : CHECKING;
    }
    return next.choice != FOREIGN;
}

bool allocation_point(struct thread *self, enum point_kind kind, uintptr_t caller) {
    sched_point(self, kind, caller);
    EACH_REGISTERED (fails, fail_allocation)
        if ((*fails)(self))
            return false;
    return true;
}

// These three are out of line, so that the usual call to the next allocator stays a tail call. LeakSanitizer
// excuses the loader's blocks by their direct caller.
__attribute__((noinline)) static void *allocate_observed(size_t size, size_t alignment) {
    return allocator_observed(alignment ? next.memalign(alignment, size) : next.malloc(size), size);
}

__attribute__((noinline)) static void *zeroed_observed(size_t count, size_t size) {
    return allocator_observed(next.calloc(count, size), count * size);
}

__attribute__((noinline)) static void *resize_observed(void *block, size_t size) {
    return allocator_observed(next.realloc(block, size), size);
}

void *allocator_allocate(size_t size, size_t alignment) {
    clock_note_allocation(size);
    bool is_power_of_two = !(alignment & (alignment - 1));
    void *block = heap_is_in_use() && is_power_of_two ? heap_allocate(size, alignment, false) : NULL;
    if (block)
        return allocator_observed(block, size);
    if (allocator_observer)
        return allocate_observed(size, alignment);
    return alignment ? next.memalign(alignment, size) : next.malloc(size);
}

void allocator_release(void *block) {
    heap_is_in_use(); // This may be the first call of all.
    if (heap_owns(block))
        heap_free(block);
    else
        next.free(block);
}

void *allocator_zeroed(size_t count, size_t size) {
    size_t total;
    void *block = heap_is_in_use() && !__builtin_mul_overflow(count, size, &total)
                      ? heap_allocate(total, 0, true)
                      : NULL;
    if (block)
        return allocator_observed(block, count * size);
    return allocator_observer ? zeroed_observed(count, size) : next.calloc(count, size);
}

void *allocator_resize(void *block, size_t size) {
    if (!block)
        return allocator_allocate(size, 0);
    if (!heap_owns(block))
        return allocator_observer ? resize_observed(block, size) : next.realloc(block, size);
    if (size && heap_resize_in_place(block, size))
        return block;
    size_t old_size = heap_size_of(block);
    void *moved = size ? allocator_allocate(size, 0) : NULL;
    if (moved)
        copy_bytes(moved, block, old_size < size ? old_size : size);
    if (moved || !size)
        allocator_release(block);
    return moved;
}
