// Whose memory an address is, in a run that traces one call: the shared object's, global, or the call's own.
#pragma once

#include "runtime/base/base.h"

enum memory_owner { OWNED_BY_CALL, OWNED_BY_SUBJECT, OWNED_BY_PROCESS };

// A block of the subject or a line of global memory, by a name that is the same in every run.
struct owned_region {
    enum memory_owner owner;
    uint64_t name;
    uintptr_t start, end;
};

// Blocks that are allocated from now on belong to this owner. The first call notes what is mapped already.
void owners_assign(enum memory_owner owner);
struct owned_region owners_region_at(uintptr_t address);
// Whether this many bytes were mapped and writable at the first call of owners_assign().
bool owners_was_mapped(uintptr_t address, size_t size);
