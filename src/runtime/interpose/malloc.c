// The malloc family. Each call from the target's own code is a scheduling point, and may be made to fail.
#include "runtime/base/modules.h"
#include "runtime/heap/allocator.h"
#include "runtime/heap/heap.h"

#include <malloc.h>
#include <stdlib.h>

// libc and the loader call malloc with their own locks held, and their failures are not the target's to
// handle.
static struct thread *thread_at_point(const char *function, uintptr_t caller) {
    struct thread *self = scheduled_thread();
    if (!self || self->allocating)
        return NULL;
    RUN_HOOKS(on_allocator_call, self, function);
    return is_libc_code(caller) ? NULL : self;
}

static bool may_allocate(const char *function, uintptr_t caller) {
    struct thread *self = thread_at_point(function, caller);
    if (!self || allocation_point(self, POINT_MALLOC, caller))
        return true;
    errno = ENOMEM;
    return false;
}

EXPORT void *malloc(size_t size) {
    return may_allocate("malloc", CALLER) ? allocator_allocate(size, 0) : NULL;
}

EXPORT void *calloc(size_t count, size_t size) {
    if (!may_allocate("calloc", CALLER))
        return NULL;
    return allocator_zeroed(count, size);
}

EXPORT void free(void *block) {
    if (!block)
        return;
    struct thread *self = thread_at_point("free", CALLER);
    if (self)
        sched_point(self, POINT_FREE, CALLER);
    allocator_release(block);
}

static void *resize(void *block, size_t size, uintptr_t caller) {
    if ((size || !block) && !may_allocate("realloc", caller))
        return NULL;
    return allocator_resize(block, size);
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
    return may_allocate("memalign", caller) ? allocator_allocate(size, alignment) : NULL;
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
