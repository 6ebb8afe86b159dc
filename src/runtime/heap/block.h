// Shared by the two allocators of this folder.
#pragma once

#include "runtime/base/base.h"

enum { CANARY_BYTE = 0xFD, JUNK_BYTE = 0xCD };

// Numbers each allocation of the process, from 1.
uint32_t block_new_serial(void);
void block_note_freed(uint32_t serial);
// Makes this the block that the coming failure is about.
void block_blame(uint32_t serial, size_t size, int64_t offset);

// A page of its own for each block, ending at an unreadable one. A freed block becomes unreadable too, so the
// first bad access faults. All need the heap's lock.
void *guard_allocate(size_t size, size_t alignment);
bool guard_owns(const void *block);
void guard_free(void *block);
size_t guard_size_of(const void *block);
void guard_blame_fault(const ucontext_t *context, uintptr_t address);
