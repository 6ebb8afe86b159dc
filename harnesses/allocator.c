// Threads allocate, resize and free blocks, each other's too. No two blocks may overlap, and each must keep
// its contents. The allocator is the sampling heap, or with --target CPython's or that of a malloc library.
#include "objects.h"

#include "heap_race/heap.h"

#include <dlfcn.h>
#include <jostle/annotations.h>
#include <stdatomic.h>

enum { SLOTS = 8, THREADS = 3, LARGEST_BLOCK = 1 << 14 };

static struct allocator {
    void *(*allocate)(size_t size);
    void *(*resize)(void *block, size_t size); // may be NULL
    void (*release)(void *block);
    bool needs_gil;
} allocators[3];
static unsigned allocator_count = 1;
static bool uses_heap, uses_python;
static struct heap *heap;

static struct slot {
    atomic_bool is_busy;
    const struct allocator *allocator;
    unsigned char *block;
    size_t size;
} slots[SLOTS];

static void *allocate_from_heap(size_t size) {
    return heap_allocate(heap, size);
}

static void release_to_heap(void *block) {
    heap_free(heap, block);
}

// Loaded beside the process's own malloc, so that only the harness's blocks come from it.
static void load_library(const char *path) {
    void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    if (!library)
        jostle_give_up("--target takes cpython or a malloc library: %s", dlerror());
    void *allocate = dlsym(library, "malloc"), *libc = dlopen("libc.so.6", RTLD_NOW);
    if (!allocate || (library != libc && allocate == dlsym(libc, "malloc")))
        jostle_give_up("%s does not define malloc; --target takes a library that could be preloaded", path);
    allocators[0] =
        (struct allocator){(void *(*)(size_t))allocate, (void *(*)(void *, size_t))dlsym(library, "realloc"),
                           (void (*)(void *))dlsym(library, "free")};
}

void jostle_harness_setup(void) {
    const char *target = jostle_option("target");
    if ((uses_heap = !target)) {
        allocators[0] = (struct allocator){allocate_from_heap, NULL, release_to_heap};
    } else if ((uses_python = strcmp(target, "cpython") == 0)) {
#ifndef Py_GIL_DISABLED
        setenv("PYTHONMALLOC", "pymalloc", 0);
#endif
        jostle_import("sys");
        allocators[0] = (struct allocator){PyObject_Malloc, PyObject_Realloc, PyObject_Free, true};
        allocators[1] = (struct allocator){PyMem_Malloc, PyMem_Realloc, PyMem_Free, true};
        allocators[2] = (struct allocator){PyMem_RawMalloc, PyMem_RawRealloc, PyMem_RawFree};
        allocator_count = 3;
    } else {
        load_library(target);
    }
}

// Not instrumented: a point for each byte would drown the allocator's own, and TSan cannot see how a library
// hands a block from one thread to another.
#define UNSEEN __attribute__((noinline, no_sanitize("thread", "coverage")))

UNSEEN static void mark(const struct slot *slot) {
    for (size_t i = 0; i < slot->size; i++)
        ((volatile unsigned char *)slot->block)[i] = (unsigned char)(slot - slots + 1 + i);
}

UNSEEN static void check_marks(const struct slot *slot, size_t size) {
    for (size_t i = 0; i < size && i < slot->size; i++)
        if (slot->block[i] != (unsigned char)(slot - slots + 1 + i))
            jostle_fail("block-overwritten", "a block changed while it was in use");
}

static size_t draw_size(void) {
    size_t top =
        (size_t)(uses_heap ? HEAP_LARGEST_BLOCK : LARGEST_BLOCK) >> jostle_choose(uses_heap ? 6 : 11);
    return top - top * jostle_choose(8) / 16;
}

static PyThreadState *before_call(const struct allocator *allocator) {
    return uses_python && !allocator->needs_gil ? PyEval_SaveThread() : NULL;
}

static void after_call(PyThreadState *state) {
    if (state)
        PyEval_RestoreThread(state);
}

static void own(struct slot *slot, void *block, size_t size) {
    slot->block = block;
    slot->size = size;
    JOSTLE_POOL_ACQUIRE(block, size);
    mark(slot);
}

static void release_block(struct slot *slot) {
    if (!slot->block)
        return;
    check_marks(slot, slot->size);
    JOSTLE_POOL_RELEASE(slot->block);
    PyThreadState *state = before_call(slot->allocator);
    slot->allocator->release(slot->block);
    after_call(state);
    slot->block = NULL;
}

static void replace_block(struct slot *slot) {
    release_block(slot);
    size_t size = draw_size();
    slot->allocator = &allocators[jostle_choose(allocator_count)];
    PyThreadState *state = before_call(slot->allocator);
    void *block = slot->allocator->allocate(size);
    after_call(state);
    if (block)
        own(slot, block, size);
}

static void resize_block(struct slot *slot) {
    if (!slot->block || !slot->allocator->resize) {
        replace_block(slot);
        return;
    }
    size_t size = draw_size();
    JOSTLE_POOL_RELEASE(slot->block);
    PyThreadState *state = before_call(slot->allocator);
    void *moved = slot->allocator->resize(slot->block, size);
    after_call(state);
    slot->block = moved ? moved : slot->block;
    check_marks(slot, size);
    own(slot, slot->block, moved ? size : slot->size);
}

static void with_slot(void (*use)(struct slot *slot)) {
    struct slot *slot = &slots[jostle_choose(SLOTS)];
    if (atomic_exchange(&slot->is_busy, true))
        return;
    use(slot);
    slot->is_busy = false;
}

static void allocate(void) {
    with_slot(replace_block);
}

static void resize(void) {
    with_slot(resize_block);
}

static void release(void) {
    with_slot(release_block);
}

void jostle_harness(void) {
    static const struct jostle_operation operations[] = {JOSTLE_OPERATION(allocate), JOSTLE_OPERATION(resize),
                                                         JOSTLE_OPERATION(release)};
    if (uses_heap && !(heap = heap_create()))
        return;
    jostle_operations(operations, COUNT_OF(operations), THREADS);
    for (struct slot *slot = slots; slot < slots + SLOTS; slot++)
        release_block(slot);
    if (uses_heap)
        heap_destroy(heap);
}
