// Stacks are too dear to take for every block. A run is repeatable, so the supervisor learns the serial of
// the block at fault from one run, and has the next one watch it.
#include "runtime/heap/block.h"

#include "runtime/record/failure.h"

static uint32_t latest_serial;

static struct {
    uint32_t chosen; // by a census, in place of the supervisor's choice
    bool was_allocated, was_freed;
    struct raw_stack allocated, freed;
} watch;

static struct {
    bool is_open;
    uint32_t first, count;
    struct survivor *blocks;
} census;

static bool is_watched(uint32_t serial) {
    return serial && runtime.channel &&
           (watch.chosen ? watch.chosen : runtime.channel->settings.watch) == serial;
}

uint32_t block_new_serial(const void *start, size_t size) {
    if (is_watched(++latest_serial)) {
        watch.was_allocated = true;
        failure_capture(&watch.allocated, NULL);
    }
    if (census.is_open)
        count_loss(LIMIT_CENSUS, census.count == MAX_CENSUS);
    if (census.is_open && census.count < MAX_CENSUS) {
        census.blocks[census.count] = (struct survivor){census.count + 1, latest_serial, start, size};
        census.count++;
    }
    return latest_serial;
}

void block_forget_origin(void) {
    watch.was_allocated &= !is_watched(latest_serial);
}

void block_note_freed(uint32_t serial) {
    if (serial - census.first < census.count)
        census.blocks[serial - census.first].place = 0;
    if (is_watched(serial)) {
        watch.was_freed = true;
        failure_capture(&watch.freed, NULL);
    }
}

void block_begin_census(uint32_t watched_place) {
    census.is_open = census.blocks || (census.blocks = reserve_pages(MAX_CENSUS * sizeof *census.blocks));
    census.first = latest_serial + 1;
    census.count = 0;
    watch.chosen = watched_place ? latest_serial + watched_place : UINT32_MAX;
    watch.was_allocated = watch.was_freed = false;
}

void block_end_census(void) {
    census.is_open = false;
}

struct survivor block_first_survivor(void) {
    for (uint32_t i = 0; i < census.count; i++)
        if (census.blocks[i].place)
            return census.blocks[i];
    return (struct survivor){0};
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
