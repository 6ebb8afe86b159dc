// The checking heap, which stands in for libc's unless the user or a sanitizer brought another. New memory is
// filled with junk, and freed memory with a poison that names its block. Its layout depends only on the order
// of calls, so addresses repeat from run to run.
#pragma once

#include "runtime/base/base.h"

// NULL when the request is better left to libc. Any thread may call these.
void *heap_allocate(size_t size, size_t alignment, bool zeroed);
bool heap_owns(const void *block);
void heap_free(void *block);
size_t heap_size_of(const void *block);
bool heap_resize_in_place(void *block, size_t size);

void heap_begin_run(enum heap_mode mode);
// Looks for writes to freed blocks and past the ends of live ones.
void heap_check(void);
// Fails the run if a freed block or a guard page explains the fault. `wild`: the address is not known.
void heap_blame_fault(const ucontext_t *context, uintptr_t address, bool wild);

uint64_t heap_live_blocks(void);
// If a freed block starts at the address or just before it, makes that the block at fault.
bool heap_blame_freed(const void *address);
