#include <Python.h>

#include "object_hook.h"

static struct {
    struct heap *heap;
    PyMemAllocatorEx inner;
    bool profiling;
} hook;

static void *hook_malloc(void *Py_UNUSED(context), size_t size) {
    void *block = hook.profiling ? heap_allocate(hook.heap, size) : NULL;
    return block ? block : hook.inner.malloc(hook.inner.ctx, size);
}

// Python has already checked the product for overflow.
static void *hook_calloc(void *Py_UNUSED(context), size_t count, size_t size) {
    void *block = hook.profiling ? heap_allocate(hook.heap, count * size) : NULL;
    return block ? memset(block, 0, count * size) : hook.inner.calloc(hook.inner.ctx, count, size);
}

static void *hook_realloc(void *context, void *block, size_t size) {
    if (!heap_owns(hook.heap, block))
        return hook.inner.realloc(hook.inner.ctx, block, size);
    size_t room = heap_block_size(hook.heap, block);
    if (size <= room)
        return block;
    void *moved = hook_malloc(context, size);
    if (moved) {
        memcpy(moved, block, room);
        heap_free(hook.heap, block);
    }
    return moved;
}

static void hook_free(void *Py_UNUSED(context), void *block) {
    if (heap_owns(hook.heap, block))
        heap_free(hook.heap, block);
    else
        hook.inner.free(hook.inner.ctx, block);
}

void object_hook_start(struct heap *heap) {
    if (!hook.heap) {
        hook.heap = heap;
        PyMemAllocatorEx allocator = {NULL, hook_malloc, hook_calloc, hook_realloc, hook_free};
        PyMem_GetAllocator(PYMEM_DOMAIN_OBJ, &hook.inner);
        PyMem_SetAllocator(PYMEM_DOMAIN_OBJ, &allocator);
    }
    hook.profiling = true;
}

void object_hook_stop(void) {
    hook.profiling = false;
}
