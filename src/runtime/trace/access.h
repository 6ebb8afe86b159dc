// One access to memory, as the files of this folder pass it around.
#pragma once

#include "runtime/trace/trace.h"

// The nth time that a thread runs an instruction, counted from its step `since` unless that is 0.
struct execution {
    uint32_t instruction, nth, since;
};

struct access {
    uintptr_t start;
    uint32_t size;             // 0 once the memory has a new owner
    struct execution at, next; // `next`: of the thread's following access
    uint32_t time;             // among all the accesses of the trace
    uint32_t clock, locks;     // see order.h and lock_sets.h
    uint32_t context;          // a hash of the place in Python code
    uint32_t earlier;          // in the history of its cell
    uint16_t conflict;         // 1 + the latest one in which it comes first, or 0
    uint16_t place;            // see crowds.h
    uint16_t thread, flags;    // enum access_flag
    uint8_t visits;            // of its thread to its instruction, up to 255
    uint8_t level : 3;         // of its cell
    bool holds_gil : 1;
    bool is_shared : 1;  // It has been published as a sharing.
    bool is_dropped : 1; // It had a conflict, of a kind that has been published often enough.
};
_Static_assert(MAX_CONFLICTS < UINT16_MAX, "an access names its conflict in 16 bits");
