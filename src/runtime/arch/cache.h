// The code cache, as each processor's translator uses it.
#pragma once

#include "runtime/arch/emitter.h"
#include "runtime/trace/trace.h"

// Why translated code calls the runtime, through its processor's gate.
enum gate_reason {
    GATE_DRAIN,
    GATE_END_STRETCH,
    GATE_DIRECT, // a branch whose target is not linked yet
    GATE_INDIRECT,
    GATE_EXIT,
    // The rest are calls whose accesses are known from their arguments.
    GATE_COPY,
    GATE_FILL,
    GATE_COMPARE,
    GATE_INPUT,
    GATE_OUTPUT,
    GATE_FREE,
    GATE_FRESH,
    GATE_UNMAP,
};

// False if the system refuses the memory.
bool cache_start(void);

// For every reason but a branch.
void cache_on_call(enum gate_reason reason, uintptr_t first, uintptr_t second, uintptr_t third);
// Returns the translation of `target`, or NULL if it has to run natively until the next scheduling point.
// With the cache locked, `link` makes the branch at `from` go straight there from now on.
typedef void cache_linker(void *from, uintptr_t target, const uint8_t *code);
const uint8_t *cache_on_branch(void *from, uintptr_t target, cache_linker *link);

// These are for the time of a translation.
// NULL if the block has not been translated.
const uint8_t *cache_block_at(uintptr_t pc);
bool cache_is_in_libc(void);
// The instruction's number in the log. `facts` gives its size, its kind of access and what it does.
uint32_t cache_number_instruction(uintptr_t pc, struct traced_instruction facts);
