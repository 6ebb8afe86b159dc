// Leaks. python/boot/leaks.py calls the target many times, and these measure the heap for it.
#include "runtime/heap/heap.h"
#include "runtime/python/module.h"

MODULE_FUNCTION(heap_in_use) {
    extern size_t __sanitizer_get_current_allocated_bytes(void) __attribute__((weak));
    uint64_t live = __sanitizer_get_current_allocated_bytes ? __sanitizer_get_current_allocated_bytes()
                                                            : heap_live_blocks();
    return py.Py_BuildValue("K", (unsigned long long)live);
}

// Kept here, since as Python objects they would be among the survivors.
static uint64_t heap_marks[2];

MODULE_FUNCTION(mark_heap) {
    heap_marks[0] = heap_marks[1];
    heap_marks[1] = heap_latest_serial();
    return NONE;
}

MODULE_FUNCTION(blame_leak) {
    extern int __lsan_do_recoverable_leak_check(void) __attribute__((weak));
    heap_blame_survivor(heap_marks[0], heap_marks[1]);
    runtime_enter(this_thread);
    if (__lsan_do_recoverable_leak_check)
        __lsan_do_recoverable_leak_check();
    runtime_leave(this_thread);
    return NONE;
}
