// Making an instruction run at another address. Nothing emitted here changes the flags.
#pragma once

#include "runtime/arch/emitter.h"

#include <Zydis/Zydis.h>

enum { RAX, RCX, RDX, RBX, RSP, RBP, RSI, RDI };

// Each thread's scratch words for emitted code.
struct spill {
    uint64_t rcx, other, target;
    uint64_t exit;
};
extern THREAD_LOCAL struct spill spill;

struct decoded {
    uintptr_t pc;
    uint8_t bytes[ZYDIS_MAX_INSTRUCTION_LENGTH];
    ZydisDecodedInstruction instruction;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
    const ZydisDecodedOperand *memory; // the one that the ModRM byte names, or NULL
};

// False if we cannot move the instruction.
bool decode(struct decoded *decoded, uintptr_t pc);

// Whether it reads and writes its memory operand without being atomic.
bool decoded_splits(const struct decoded *decoded);
bool decoded_is_atomic(const struct decoded *decoded);
// Where the memory operand is when the registers are these.
uintptr_t decoded_address(const struct decoded *decoded, const ucontext_t *context);

// True if the instruction transfers control, and so nothing need follow it. A computed target is
// left in rcx, and the program's own rcx in spill.rcx.
bool relocate(struct emitter *out, const struct decoded *decoded);
// A return, as `ret` would make it.
void emit_return(struct emitter *out);

#define EMIT(out, ...) emit_bytes(out, (const uint8_t[]){__VA_ARGS__}, sizeof((const uint8_t[]){__VA_ARGS__}))
void emit_constant(struct emitter *out, int reg, uint64_t value);
void emit_jump(struct emitter *out, const void *near_target);

enum { OP_STORE = 0x89, OP_LOAD = 0x8B, OP_ADDRESS = 0x8D };
// `opcode` between a register and a thread-local variable, which is given by its address in this thread.
void emit_thread_local(struct emitter *out, uint8_t opcode, int reg, const void *variable);
void emit_jump_through(struct emitter *out, const void *variable);
// Loads the memory operand, or its address, into one of the first eight registers.
void emit_operand(struct emitter *out, uint8_t opcode, int reg, const struct decoded *decoded);
