// What an A64 instruction does. Only loads, stores and the few instructions that name their own address
// matter, and each of those is a fixed pattern of bits, so no decoding library is needed.
#pragma once

#include "runtime/base/base.h"

// Register 31 is the stack pointer as a base, and zero as a value.
enum { X16 = 16, X17 = 17, LR = 30, SP = 31, XZR = 31 };

static inline uint32_t bits(uint32_t instruction, int lowest, int count) {
    return instruction >> lowest & ((1u << count) - 1);
}

static inline int64_t signed_bits(uint32_t instruction, int lowest, int count) {
    return (int32_t)(instruction << (32 - lowest - count)) >> (32 - count);
}

enum branch_kind {
    BRANCH_NONE,
    BRANCH_CONDITIONAL,
    BRANCH_DIRECT,
    BRANCH_INDIRECT,
};

struct branch {
    enum branch_kind kind;
    bool is_call, is_signed; // A signed pointer has an authentication code in its top bits.
    unsigned reg;            // of an indirect one
    uintptr_t target;        // of any other
};
struct branch decode_branch(uint32_t instruction, uintptr_t pc);
// The direct or conditional branch, going `distance` bytes instead.
uint32_t with_distance(uint32_t branch, ptrdiff_t distance);

// The address is base + offset, or base + (index, extended and shifted).
struct memory_operand {
    unsigned size; // 0 if the instruction names no memory by a register
    unsigned base;
    int32_t offset;
    bool has_index;
    unsigned index, extension, shift;
    bool writes, is_atomic;
    bool compares;     // and swaps
    unsigned expected; // the register that it compares with
};
struct memory_operand decode_memory(uint32_t instruction);

static inline bool is_load_or_store(uint32_t instruction) {
    return (instruction & 0x0A000000) == 0x08000000;
}

// The extent of these depends on the vector length and on a predicate, so they have no memory_operand.
static inline bool is_scalable_load_or_store(uint32_t instruction) {
    return (instruction & 0x9E000000) == 0x84000000;
}

static inline bool is_literal_load(uint32_t instruction) {
    return (instruction & 0x3B000000) == 0x18000000;
}

// adr or adrp
static inline bool takes_own_address(uint32_t instruction) {
    return (instruction & 0x1F000000) == 0x10000000;
}

static inline bool is_exclusive(uint32_t instruction) {
    return (instruction & 0x3FA00000) == 0x08000000 || (instruction & 0xBFA00000) == 0x88200000;
}

static inline bool is_load_exclusive(uint32_t instruction) {
    return is_exclusive(instruction) && bits(instruction, 22, 1);
}

static inline bool is_store_exclusive(uint32_t instruction) {
    return is_exclusive(instruction) && !bits(instruction, 22, 1);
}
