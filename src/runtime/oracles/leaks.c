// Leaks. python/boot/leaks.py calls the target many times, and these measure the heap for it.
#include "runtime/heap/block.h"
#include "runtime/heap/heap.h"
#include "runtime/heap/lent.h"
#include "runtime/python/module.h"
#include "runtime/python/objects.h"

// `python_blocks` is sys.getallocatedblocks(), which counts those that are freed but held back.
MODULE_FUNCTION(heap_in_use) {
    extern size_t __sanitizer_get_current_allocated_bytes(void) __attribute__((weak));
    unsigned long long python_blocks;
    if (!py.PyArg_ParseTuple(arguments, "K", &python_blocks))
        return NULL;
    uint64_t live = __sanitizer_get_current_allocated_bytes ? __sanitizer_get_current_allocated_bytes()
                                                            : heap_live_blocks();
    return py.Py_BuildValue("K", live + python_blocks - lent_count());
}

// The place, among the blocks of one call, of the first that outlived the last census.
static uint32_t suspect;

MODULE_FUNCTION(begin_census) {
    block_begin_census(suspect);
    return NONE;
}

MODULE_FUNCTION(end_census) {
    block_end_census();
    return NONE;
}

// Calls are much alike, so the next census takes the stack of the block in this one's place.
MODULE_FUNCTION(blame_survivor) {
    struct survivor survivor = block_first_survivor();
    bool has_stack = survivor.place == suspect;
    suspect = survivor.place;
    if (survivor.place)
        block_blame(survivor.serial, survivor.size, 0);
    const char *type = survivor.place ? type_name_in_block(survivor.start, survivor.size) : NULL;
    return py.Py_BuildValue("(iyn)", has_stack, type, (ssize_t)survivor.size);
}

MODULE_FUNCTION(ask_leak_sanitizer) {
    extern int __lsan_do_recoverable_leak_check(void) __attribute__((weak));
    runtime_enter(this_thread);
    if (__lsan_do_recoverable_leak_check)
        __lsan_do_recoverable_leak_check();
    runtime_leave(this_thread);
    return NONE;
}
