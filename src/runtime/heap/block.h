// What all checked blocks have in common, whichever allocator they come from.
#pragma once

#include "runtime/base/base.h"

enum { CANARY_BYTE = 0xFD, JUNK_BYTE = 0xCD };

// Numbers each allocation of the process, from 1.
uint32_t block_new_serial(const void *start, size_t size);
// The latest block is a copy that Jostle made, so where it was allocated says nothing.
void block_forget_origin(void);
void block_note_freed(uint32_t serial);
// Makes this the block that the coming failure is about.
void block_blame(uint32_t serial, size_t size, int64_t offset);

// A census lists the blocks that are allocated between its beginning and its end. Their places count from 1.
struct survivor {
    uint32_t place, serial;
    const void *start;
    size_t size;
};
// The stack of the block in `watched_place` is taken, unless that is 0.
void block_begin_census(uint32_t watched_place);
void block_end_census(void);
// The first of the latest census that is still live, or all zeros.
struct survivor block_first_survivor(void);

// A page of its own for each block, ending at an unreadable one. A freed block becomes unreadable too, so the
// first bad access faults. All need the heap's lock.
void *guard_allocate(size_t size, size_t alignment);
bool guard_owns(const void *block);
void guard_free(void *block);
size_t guard_size_of(const void *block);
void guard_blame_fault(const ucontext_t *context, uintptr_t address);
