// Making an instruction run at another address. Nothing emitted here changes the flags.
//
// Every far jump takes a register, and the program may be using them all. So emitted code first pushes a
// scratch frame, which frees x16 and x17. That is safe from signals, as there is no red zone.
#pragma once

#include "runtime/arch/aarch64/decode.h"
#include "runtime/arch/emitter.h"

// gate.S knows this layout too.
struct scratch_frame {
    uint64_t x16, x17;
    uint64_t lr, expected; // only around a call of gate.S
    uint64_t untouched[2]; // Go keeps a frame pointer just below the stack.
};

// True if the instruction transfers control, and so nothing need follow it. A computed target is left in x16,
// with a scratch frame pushed.
bool relocate(struct emitter *out, uint32_t instruction, uintptr_t pc);
// A return, as `ret` would make it.
void emit_return(struct emitter *out);

static const uint32_t OP_BRANCH = 0x14000000, OP_RETURN = 0xD65F03C0;

void emit_push_scratch(struct emitter *out);
void emit_pop_scratch(struct emitter *out);
void emit_constant(struct emitter *out, unsigned reg, uint64_t value);
// Whether emit_jump() can go from `from` to `target`.
bool jump_reaches(const void *from, uintptr_t target);
void emit_jump(struct emitter *out, const void *near_target);
// Puts the operand's address in x16. It changes no other register.
void emit_address(struct emitter *out, const struct memory_operand *operand);
