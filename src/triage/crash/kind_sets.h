// Sets of failure kinds, for the tables that triage decides by.
#pragma once

#include "model/kinds.h"

// A list that ends in KIND_NONE. Inside a function it lives only as long as its block.
#define KINDS(...) ((const enum kind[]){__VA_ARGS__, KIND_NONE})

#define POOL_KINDS KIND_POOL_OVERLAP, KIND_POOL_DOUBLE_RELEASE, KIND_POOL_USE_AFTER_RELEASE
#define GC_KINDS \
    KIND_GC_TRACKED_TWICE, KIND_GC_FREED_WHILE_TRACKED, KIND_GC_LIST_CORRUPT, KIND_GC_TRAVERSE_OVERCOUNT
// Misuse of a block's lifetime.
#define OWNERSHIP_KINDS \
    KIND_HEAP_USE_AFTER_FREE, KIND_DOUBLE_FREE, KIND_INVALID_FREE, KIND_HEAP_CORRUPTION, POOL_KINDS
// A bad access of which nothing more is known.
#define FAULT_KINDS KIND_SEGV, KIND_BUS_ERROR, KIND_UNKNOWN

static inline bool kind_in(enum kind kind, const enum kind *set) {
    while (*set && *set != kind)
        set++;
    return *set != KIND_NONE;
}
