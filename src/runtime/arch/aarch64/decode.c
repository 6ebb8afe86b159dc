#include "runtime/arch/aarch64/decode.h"

// Where a branch keeps its distance, in instructions.
static struct distance_field {
    int lowest, count;
} distance_field_of(uint32_t instruction) {
    if ((instruction & 0x7C000000) == 0x14000000) // b, bl
        return (struct distance_field){0, 26};
    if ((instruction & 0xFF000000) == 0x54000000 || (instruction & 0x7E000000) == 0x34000000) // b.cond, cbz
        return (struct distance_field){5, 19};
    if ((instruction & 0x7E000000) == 0x36000000) // tbz
        return (struct distance_field){5, 14};
    return (struct distance_field){0};
}

struct branch decode_branch(uint32_t instruction, uintptr_t pc) {
    struct distance_field field = distance_field_of(instruction);
    if (field.count)
        return (struct branch){field.lowest ? BRANCH_CONDITIONAL : BRANCH_DIRECT,
                               .is_call = !field.lowest && bits(instruction, 31, 1),
                               .target =
                                   pc + 4 * (uintptr_t)signed_bits(instruction, field.lowest, field.count)};
    if ((instruction & 0xFE9FF000) != 0xD61F0000)
        return (struct branch){BRANCH_NONE};
    enum { JUMP, CALL, RETURN };
    unsigned operation = bits(instruction, 21, 2);
    bool is_signed = bits(instruction, 11, 1);
    return (struct branch){BRANCH_INDIRECT, operation == CALL, is_signed,
                           operation == RETURN && is_signed ? LR : bits(instruction, 5, 5)};
}

uint32_t with_distance(uint32_t branch, ptrdiff_t distance) {
    struct distance_field field = distance_field_of(branch);
    ASSERT(field.count);
    uint32_t mask = ((1u << field.count) - 1) << field.lowest;
    branch = (branch & ~mask) | ((uint32_t)(distance / 4) << field.lowest & mask);
    ASSERT(4 * signed_bits(branch, field.lowest, field.count) == distance);
    return branch;
}

// ldxr, stxp, ldar, stlr, cas and casp. An acquiring load or a releasing store is a plain one on x86-64, and
// the search ranks it so here too.
static void decode_ordered(struct memory_operand *operand, uint32_t instruction) {
    bool is_pair = bits(instruction, 21, 1) && !bits(instruction, 23, 1);
    operand->size = is_pair ? 8u << bits(instruction, 30, 1) : 1u << bits(instruction, 30, 2);
    operand->is_atomic = operand->compares = bits(instruction, 21, 1) && !is_exclusive(instruction);
    operand->writes |= operand->compares;
    if (operand->compares)
        operand->expected = bits(instruction, 16, 5);
}

// ld1 to ld4, and their stores
static unsigned size_of_structures(uint32_t instruction) {
    static const uint8_t registers[16] = {[0] = 4, [2] = 4, [4] = 3, [6] = 3, [7] = 1, [8] = 2, [10] = 2};
    if (!bits(instruction, 24, 1))
        return registers[bits(instruction, 12, 4)] * (8u << bits(instruction, 30, 1));
    unsigned lanes = (bits(instruction, 13, 1) << 1 | bits(instruction, 21, 1)) + 1,
             scale = bits(instruction, 14, 2);
    return lanes << (scale == 3   ? bits(instruction, 10, 2)
                     : scale == 2 ? 2 + bits(instruction, 10, 1)
                                  : scale);
}

static void decode_pair(struct memory_operand *operand, uint32_t instruction) {
    enum { POST_INDEXED = 1 };
    unsigned scale = 2 + (bits(instruction, 26, 1) ? bits(instruction, 30, 2) : bits(instruction, 31, 1));
    operand->size = 2u << scale;
    if (bits(instruction, 23, 2) != POST_INDEXED)
        operand->offset = (int32_t)signed_bits(instruction, 15, 7) * (1 << scale);
}

// ldr and str in all their forms, and the atomics of LSE other than cas
static void decode_single(struct memory_operand *operand, uint32_t instruction) {
    enum { ATOMIC = 0, POST_INDEXED = 1, INDEXED = 2, LDAPR = 0xC };
    unsigned scale = bits(instruction, 30, 2), operation = bits(instruction, 22, 2),
             form = bits(instruction, 10, 2);
    bool is_vector = bits(instruction, 26, 1), has_long_offset = bits(instruction, 24, 1),
         has_second_register = !has_long_offset && bits(instruction, 21, 1);
    if (has_second_register && form == ATOMIC) {
        operand->size = 1u << scale;
        operand->writes = operand->is_atomic = bits(instruction, 12, 4) != LDAPR;
        return;
    }
    bool is_prefetch = !is_vector && scale == 3 && operation == 2;
    if (is_prefetch || (has_second_register && form != INDEXED))
        return;
    scale = is_vector && operation & 2 ? 4 : scale;
    operand->size = 1u << scale;
    operand->writes = is_vector ? !(operation & 1) : !operation;
    if (has_long_offset) {
        operand->offset = (int32_t)(bits(instruction, 10, 12) << scale);
    } else if (has_second_register) {
        operand->has_index = true;
        operand->index = bits(instruction, 16, 5);
        operand->extension = bits(instruction, 13, 3);
        operand->shift = bits(instruction, 12, 1) * scale;
    } else if (form != POST_INDEXED) {
        operand->offset = (int32_t)signed_bits(instruction, 12, 9);
    }
}

struct memory_operand decode_memory(uint32_t instruction) {
    struct memory_operand operand = {
        .base = bits(instruction, 5, 5), .writes = !bits(instruction, 22, 1), .expected = XZR};
    if ((instruction & 0x3F000000) == 0x08000000) {
        decode_ordered(&operand, instruction);
    } else if ((instruction & 0xBE000000) == 0x0C000000) {
        operand.size = size_of_structures(instruction);
    } else if ((instruction & 0x3A000000) == 0x28000000) {
        decode_pair(&operand, instruction);
    } else if ((instruction & 0x3A000000) == 0x38000000) {
        decode_single(&operand, instruction);
    } else if ((instruction & 0x3F200C00) == 0x19000000) { // ldapur, stlur
        operand.size = 1u << bits(instruction, 30, 2);
        operand.writes = !bits(instruction, 22, 2);
        operand.offset = (int32_t)signed_bits(instruction, 12, 9);
    }
    return operand;
}
