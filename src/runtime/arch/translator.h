// All that breakpoints and the code cache need of a processor. Moved code keeps every register and the flags,
// and return addresses stay the program's own, so unwinding, longjmp and stack switching work as ever.
#pragma once

#include "runtime/arch/emitter.h"

// Writes at most MACHINE_LONGEST_RELOCATION bytes that run the instruction at `pc` and go back to the
// program. False if no thread can be stopped there.
bool translator_write_detour(uint8_t *detour, uintptr_t pc);
// If the instruction reads and then writes one word without being atomic, returns the word's size, and else
// 0.
size_t translator_split_operand(uintptr_t pc, const ucontext_t *context, uintptr_t *address);

// Maps the code cache, and points `out` at the room for blocks. Returns the end of that, or NULL.
uint8_t *translator_start(struct emitter *out);
// Returns the address at which the new block is entered.
uint8_t *translator_begin_block(struct emitter *out);
struct translation {
    size_t length; // 0 if the instruction cannot be moved, and then nothing was emitted
    bool ends_block;
} translator_add_instruction(struct emitter *out, uintptr_t pc, bool logs);
// A call of cache_on_call() with a function's first three arguments.
void translator_add_gate(struct emitter *out, uint32_t reason);
void translator_add_return(struct emitter *out);
// A return to the program's own code.
void translator_add_native_return(struct emitter *out);
// The first bytes of a probe of this length while it is muted: a jump over it.
probe_head translator_skip(size_t length);

// cache_enter() returns into the cache, and cache_leave() out of it.
void cache_enter(void);
void cache_leave(void);
