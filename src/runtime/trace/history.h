// Finds the accesses that another thread could overtake. Each cell of memory keeps a short history. A new
// access conflicts with an old one of another thread if either writes, the GIL does not cover both, and
// nothing that the old one's thread did afterwards was needed for the new one's thread to run.
//
// Memory is bounded. When it is full a window ends, and only the recent and the unusual accesses are carried
// over.
#pragma once

#include "runtime/trace/access.h"
#include "runtime/trace/shadow.h"

bool history_start(void);
// False for an address that no program can use.
static inline bool history_covers(uintptr_t address) {
    return !(address >> MACHINE_ADDRESS_BITS);
}
// The caller gives the access its execution, place, thread and flags. The rest of it is overwritten.
void history_add(struct access *access, uintptr_t start, uint32_t size);
// The thread has gone on to another instruction.
void history_follow(const struct thread *self, struct execution next);
void history_forget(uintptr_t start, size_t size);
