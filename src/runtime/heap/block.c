// Stacks are too dear to take for every block. A run is repeatable, so the supervisor learns the serial of
// the block at fault from one run, and has the next one watch it.
#include "runtime/heap/block.h"

#include "runtime/heap/heap.h"
#include "runtime/record/failure.h"

static struct {
    uint32_t serial;
    bool was_allocated, was_freed;
    struct raw_stack allocated, freed;
} watch;

static bool is_watched(uint32_t serial) {
    return runtime.channel && runtime.channel->settings.watch == serial;
}

uint32_t block_new_serial(void) {
    if (is_watched(++watch.serial)) {
        watch.was_allocated = true;
        failure_capture(&watch.allocated, NULL);
    }
    return watch.serial;
}

uint64_t heap_latest_serial(void) {
    return watch.serial;
}

void block_note_freed(uint32_t serial) {
    if (is_watched(serial)) {
        watch.was_freed = true;
        failure_capture(&watch.freed, NULL);
    }
}

void block_blame(uint32_t serial, size_t size, int64_t offset) {
    runtime.result->block = serial;
    runtime.result->block_size = size;
    runtime.result->block_offset = offset;
}

static void attach_watched_stacks(const struct raw_stack *own) {
    (void)own;
    if (!is_watched((uint32_t)runtime.result->block))
        return;
    watch.allocated.role = STACK_ALLOCATED;
    watch.freed.role = STACK_FREED;
    if (watch.was_allocated)
        *failure_new_stack(STACK_ALLOCATED) = watch.allocated;
    if (watch.was_freed)
        *failure_new_stack(STACK_FREED) = watch.freed;
}
REGISTER(on_failure, attach_watched_stacks);
