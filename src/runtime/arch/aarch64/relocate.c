#include "runtime/arch/aarch64/relocate.h"

_Static_assert(sizeof(struct scratch_frame) == 48, "the push, the pop and gate.S have this size in them");

void emit_push_scratch(struct emitter *out) {
    emit_32(out, 0xA9BD47F0); // stp x16, x17, [sp, -48]!
}

void emit_pop_scratch(struct emitter *out) {
    emit_32(out, 0xA8C347F0); // ldp x16, x17, [sp], 48
}

void emit_constant(struct emitter *out, unsigned reg, uint64_t value) {
    emit_32(out, 0xD2800000 | (uint32_t)(uint16_t)value << 5 | reg); // movz
    for (unsigned part = 1; part < 4; part++)
        if ((uint16_t)(value >>= 16))
            emit_32(out, 0xF2800000 | part << 21 | (uint32_t)(uint16_t)value << 5 | reg); // movk
}

bool jump_reaches(const void *from, uintptr_t target) {
    return target - (uintptr_t)from + MACHINE_JUMP_REACH < 2 * (uintptr_t)MACHINE_JUMP_REACH;
}

void emit_jump(struct emitter *out, const void *near_target) {
    emit_32(out, with_distance(OP_BRANCH, (const uint8_t *)near_target - out->at));
}

void emit_address(struct emitter *out, const struct memory_operand *operand) {
    if (operand->has_index) { // add x16, base, index, extension shift
        emit_32(out, 0x8B200000 | operand->index << 16 | operand->extension << 13 | operand->shift << 10 |
                         operand->base << 5 | X16);
        return;
    }
    uint32_t opcode = operand->offset < 0 ? 0xD1000000 : 0x91000000, // sub or add
        distance = (uint32_t)(operand->offset < 0 ? -operand->offset : operand->offset);
    emit_32(out, opcode | (distance & 0xFFF) << 10 | operand->base << 5 | X16);
    if (distance >> 12)
        emit_32(out, opcode | 1 << 22 | distance >> 12 << 10 | X16 << 5 | X16);
}

static void relocate_indirect(struct emitter *out, struct branch branch, uintptr_t next) {
    emit_push_scratch(out);
    emit_32(out, 0xAA0003E0 | branch.reg << 16 | X16); // mov x16, reg
    if (branch.is_signed)
        emit_32(out, 0xDAC143E0 | X16); // xpaci x16
    if (branch.is_call)
        emit_constant(out, LR, next);
    out->leave_indirectly(out);
}

void emit_return(struct emitter *out) {
    relocate_indirect(out, (struct branch){BRANCH_INDIRECT, .reg = LR}, 0);
}

static void relocate_conditional(struct emitter *out, uint32_t instruction, uintptr_t next,
                                 uintptr_t target) {
    uint8_t *branch = out->at;
    out->at += sizeof instruction;
    out->leave_to(out, next);
    *(uint32_t *)branch = with_distance(instruction, out->at - branch);
    out->leave_to(out, target);
}

static void relocate_own_address(struct emitter *out, uint32_t instruction, uintptr_t pc) {
    uintptr_t distance = 4 * (uintptr_t)signed_bits(instruction, 5, 19) + bits(instruction, 29, 2);
    bool is_page = bits(instruction, 31, 1);
    emit_constant(out, bits(instruction, 0, 5), is_page ? ((pc >> 12) + distance) << 12 : pc + distance);
}

static void relocate_literal_load(struct emitter *out, uint32_t instruction, uintptr_t pc) {
    enum { PREFETCH = 3 };
    static const uint32_t integer_loads[] = {0xB9400000, 0xF9400000, 0xB9800000}, // ldr w, ldr x, ldrsw
        vector_loads[] = {0xBD400000, 0xFD400000, 0x3DC00000};                    // ldr s, d, q
    uintptr_t address = pc + 4 * (uintptr_t)signed_bits(instruction, 5, 19);
    unsigned width = bits(instruction, 30, 2), reg = bits(instruction, 0, 5);
    if (width == PREFETCH)
        return;
    if (bits(instruction, 26, 1)) {
        emit_push_scratch(out);
        emit_constant(out, X16, address);
        emit_32(out, vector_loads[width] | X16 << 5 | reg);
        emit_pop_scratch(out);
    } else if (reg != XZR) {
        emit_constant(out, reg, address);
        emit_32(out, integer_loads[width] | reg << 5 | reg);
    }
}

bool relocate(struct emitter *out, uint32_t instruction, uintptr_t pc) {
    struct branch branch = decode_branch(instruction, pc);
    uintptr_t next = pc + sizeof instruction;
    if (branch.kind == BRANCH_INDIRECT) {
        relocate_indirect(out, branch, next);
    } else if (branch.kind == BRANCH_CONDITIONAL) {
        relocate_conditional(out, instruction, next, branch.target);
    } else if (branch.kind == BRANCH_DIRECT) {
        if (branch.is_call)
            emit_constant(out, LR, next);
        out->leave_to(out, branch.target);
    } else if (takes_own_address(instruction)) {
        relocate_own_address(out, instruction, pc);
    } else if (is_literal_load(instruction)) {
        relocate_literal_load(out, instruction, pc);
    } else {
        emit_32(out, instruction);
    }
    return branch.kind != BRANCH_NONE;
}
