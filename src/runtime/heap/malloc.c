// The malloc family. Each call from the target's own code is a scheduling point and may be made to fail. The
// memory comes from the checking heap, or from the allocator that the user or a sanitizer brought.
#include "runtime/faults/alloc.h"
#include "runtime/heap/heap.h"
#include "runtime/modules.h"
#include "runtime/oracles/handlers.h"

#include <malloc.h>
#include <stdlib.h>

void *__libc_malloc(size_t), *__libc_calloc(size_t, size_t), *__libc_realloc(void *, size_t);
void *__libc_memalign(size_t, size_t), __libc_free(void *);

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

// libc and the loader call malloc with their own locks held, and their failures are not the target's to
// handle.
static struct thread *thread_at_point(const char *function, uintptr_t caller) {
    struct thread *self = scheduled_thread();
    if (!self || self->allocating)
        return NULL;
    handlers_forbid(self, function);
    return is_libc_code(caller) ? NULL : self;
}

static bool may_allocate(const char *function, uintptr_t caller) {
    struct thread *self = thread_at_point(function, caller);
    if (!self || alloc_point(self, POINT_MALLOC, caller))
        return true;
    errno = ENOMEM;
    return false;
}

static void *allocate(size_t size, size_t alignment) {
    void *block = heap_is_in_use() ? heap_allocate(size, alignment, false) : NULL;
    return block ? block : alignment ? next.memalign(alignment, size) : next.malloc(size);
}

static void release(void *block) {
    if (heap_owns(block))
        heap_free(block);
    else
        next.free(block);
}

EXPORT void *malloc(size_t size) {
    return may_allocate("malloc", CALLER) ? allocate(size, 0) : NULL;
}

EXPORT void *calloc(size_t count, size_t size) {
    if (!may_allocate("calloc", CALLER))
        return NULL;
    size_t total;
    void *block = heap_is_in_use() && !__builtin_mul_overflow(count, size, &total)
                      ? heap_allocate(total, 0, true)
                      : NULL;
    return block ? block : next.calloc(count, size);
}

EXPORT void free(void *block) {
    if (!block)
        return;
    struct thread *self = thread_at_point("free", CALLER);
    if (self)
        sched_point(self, POINT_FREE, CALLER);
    heap_is_in_use();
    release(block);
}

static void *resize(void *block, size_t size, uintptr_t caller) {
    if ((size || !block) && !may_allocate("realloc", caller))
        return NULL;
    if (!block)
        return allocate(size, 0);
    if (!heap_owns(block))
        return next.realloc(block, size);
    if (size && heap_resize_in_place(block, size))
        return block;
    size_t old_size = heap_size_of(block);
    void *moved = size ? allocate(size, 0) : NULL;
    if (moved)
        copy_bytes(moved, block, old_size < size ? old_size : size);
    if (moved || !size)
        release(block);
    return moved;
}

EXPORT void *realloc(void *block, size_t size) {
    return resize(block, size, CALLER);
}

EXPORT void *reallocarray(void *block, size_t count, size_t size) {
    size_t total;
    if (!__builtin_mul_overflow(count, size, &total))
        return resize(block, total, CALLER);
    errno = ENOMEM;
    return NULL;
}

static bool is_power_of_two(size_t value) {
    return value && !(value & (value - 1));
}

static void *allocate_aligned(size_t alignment, size_t size, uintptr_t caller) {
    if (!may_allocate("memalign", caller))
        return NULL;
    return is_power_of_two(alignment) ? allocate(size, alignment) : next.memalign(alignment, size);
}

EXPORT void *memalign(size_t alignment, size_t size) {
    return allocate_aligned(alignment, size, CALLER);
}

EXPORT void *aligned_alloc(size_t alignment, size_t size) {
    return allocate_aligned(alignment, size, CALLER);
}

EXPORT int posix_memalign(void **block, size_t alignment, size_t size) {
    if (!is_power_of_two(alignment) || alignment < sizeof(void *))
        return EINVAL;
    void *allocated = allocate_aligned(alignment, size, CALLER);
    if (allocated)
        *block = allocated;
    return allocated ? 0 : ENOMEM;
}

EXPORT size_t malloc_usable_size(void *block) {
    return heap_owns(block) ? heap_size_of(block) : REAL(malloc_usable_size)(block);
}
