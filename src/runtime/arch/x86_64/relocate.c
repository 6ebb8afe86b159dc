#include "runtime/arch/x86_64/relocate.h"

#include "runtime/arch/breakpoints.h"

THREAD_LOCAL struct spill spill;

static bool is_branch(const ZydisDecodedInstruction *instruction) {
    ZydisInstructionCategory category = instruction->meta.category;
    return category == ZYDIS_CATEGORY_CALL || category == ZYDIS_CATEGORY_RET ||
           category == ZYDIS_CATEGORY_COND_BR || category == ZYDIS_CATEGORY_UNCOND_BR;
}

bool decode(struct decoded *decoded, uintptr_t pc) {
    static ZydisDecoder decoder;
    if (!decoder.stack_width)
        ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    size_t available = sizeof decoded->bytes, on_this_page = 4096 - pc % 4096;
    if (on_this_page >= available)
        __builtin_memcpy(decoded->bytes, (const void *)pc, sizeof decoded->bytes);
    else if (!read_safely(decoded->bytes, pc, available))
        copy_bytes(decoded->bytes, (const void *)pc, available = on_this_page);
    decoded->bytes[0] = breakpoint_original(pc);
    decoded->pc = pc;
    decoded->memory = NULL;

    ZydisDecoderContext context;
    ZydisDecodedInstruction *instruction = &decoded->instruction;
    if (!ZYAN_SUCCESS(
            ZydisDecoderDecodeInstruction(&decoder, &context, decoded->bytes, available, instruction)))
        return false;
    if (instruction->meta.branch_type == ZYDIS_BRANCH_TYPE_FAR ||
        instruction->mnemonic == ZYDIS_MNEMONIC_XBEGIN)
        return false;
    // Operands are the slow half of decoding, and most instructions are copied without them.
    if (!(instruction->attributes & ZYDIS_ATTRIB_HAS_MODRM) ||
        (instruction->raw.modrm.mod == 3 && !is_branch(instruction)))
        return true;
    if (!ZYAN_SUCCESS(ZydisDecoderDecodeOperands(&decoder, &context, instruction, decoded->operands,
                                                 instruction->operand_count)))
        return false;
    for (int i = 0; i < instruction->operand_count_visible; i++)
        if (decoded->operands[i].type == ZYDIS_OPERAND_TYPE_MEMORY)
            decoded->memory = &decoded->operands[i];
    return !(is_branch(instruction) && decoded->memory && instruction->address_width != 64);
}

void emit_constant(struct emitter *out, int reg, uint64_t value) {
    EMIT(out, 0x48 | reg >> 3, 0xB8 | (reg & 7));
    emit_bytes(out, &value, 8);
}

void emit_jump(struct emitter *out, const void *near_target) {
    EMIT(out, 0xE9);
    emit_32(out, (uint32_t)((const uint8_t *)near_target - (out->at + 4)));
}

static uint32_t offset_in_thread(const void *variable) {
    return (uint32_t)((const char *)variable - (const char *)__builtin_thread_pointer());
}

void emit_thread_local(struct emitter *out, uint8_t opcode, int reg, const void *variable) {
    EMIT(out, 0x64, 0x48 | (reg >> 3) << 2, opcode, (reg & 7) << 3 | 4, 0x25);
    emit_32(out, offset_in_thread(variable));
}

void emit_jump_through(struct emitter *out, const void *variable) {
    emit_thread_local(out, 0xFF, 4, variable);
}

static int number_of(ZydisRegister reg) {
    reg = ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, reg);
    return reg >= ZYDIS_REGISTER_RAX && reg <= ZYDIS_REGISTER_R15 ? (int)(reg - ZYDIS_REGISTER_RAX) : -1;
}

static uintptr_t end_of(const struct decoded *decoded) {
    return decoded->pc + decoded->instruction.length;
}

static bool is_pc_relative(const struct decoded *decoded) {
    return decoded->memory && decoded->instruction.raw.modrm.mod == 0 &&
           decoded->instruction.raw.modrm.rm == 5;
}

bool decoded_is_atomic(const struct decoded *decoded) {
    return (decoded->instruction.attributes & ZYDIS_ATTRIB_HAS_LOCK) ||
           decoded->instruction.mnemonic == ZYDIS_MNEMONIC_XCHG;
}

bool decoded_splits(const struct decoded *decoded) {
    const ZydisDecodedOperand *operand = decoded->memory;
    if (!operand || operand->size > 64 || decoded->instruction.address_width != 64 ||
        decoded_is_atomic(decoded))
        return false;
    bool is_shared = operand->mem.segment != ZYDIS_REGISTER_FS && operand->mem.segment != ZYDIS_REGISTER_GS;
    return is_shared && operand->actions == ZYDIS_OPERAND_ACTION_READWRITE &&
           decoded->instruction.meta.category != ZYDIS_CATEGORY_BITBYTE;
}

uintptr_t decoded_address(const struct decoded *decoded, const ucontext_t *context) {
    static const int slots[] = {REG_RAX, REG_RCX, REG_RDX, REG_RBX, REG_RSP, REG_RBP, REG_RSI, REG_RDI,
                                REG_R8,  REG_R9,  REG_R10, REG_R11, REG_R12, REG_R13, REG_R14, REG_R15};
    const ZydisDecodedOperandMem *memory = &decoded->memory->mem;
    int base = number_of(memory->base), index = number_of(memory->index);
    uintptr_t address = is_pc_relative(decoded) ? end_of(decoded)
                        : base < 0              ? 0
                                                : (uintptr_t)MACHINE_REGISTER(context, slots[base]);
    return address + (uintptr_t)memory->disp.value +
           (index < 0 ? 0 : (uintptr_t)MACHINE_REGISTER(context, slots[index]) * memory->scale);
}

void emit_operand(struct emitter *out, uint8_t opcode, int reg, const struct decoded *decoded) {
    const ZydisDecodedOperandMem *memory = &decoded->memory->mem;
    if (is_pc_relative(decoded)) {
        emit_constant(out, reg, end_of(decoded) + (uint64_t)memory->disp.value);
        if (opcode == OP_LOAD)
            EMIT(out, 0x48, OP_LOAD, reg << 3 | reg);
        return;
    }
    int base = number_of(memory->base), index = number_of(memory->index);
    int scale = memory->scale ? __builtin_ctz(memory->scale) : 0;
    if (memory->segment == ZYDIS_REGISTER_FS || memory->segment == ZYDIS_REGISTER_GS)
        EMIT(out, memory->segment == ZYDIS_REGISTER_FS ? 0x64 : 0x65);
    EMIT(out, 0x48 | (index >= 8) << 1 | (base >= 8), opcode, (base < 0 ? 0x04 : 0x84) | reg << 3,
         scale << 6 | (index < 0 ? 4 : index & 7) << 3 | (base < 0 ? 5 : base & 7));
    emit_32(out, (uint32_t)memory->disp.value);
}

static void emit_push(struct emitter *out, uint64_t value) {
    EMIT(out, 0x68); // push the low half
    emit_32(out, (uint32_t)value);
    EMIT(out, 0xC7, 0x44, 0x24, 0x04); // mov dword [rsp + 4], the high half
    emit_32(out, (uint32_t)(value >> 32));
}

// Rewrites [rip + displacement] as [spare + 0], which is encoded in as many bytes.
static void relocate_pc_relative(struct emitter *out, const struct decoded *decoded) {
    const ZydisDecodedInstruction *instruction = &decoded->instruction;
    unsigned used = 1u << RSP | 1u << 12;
    for (int i = 0; i < instruction->operand_count; i++) {
        const ZydisDecodedOperand *operand = &decoded->operands[i];
        int number = operand->type == ZYDIS_OPERAND_TYPE_REGISTER ? number_of(operand->reg.value)
                     : operand->type == ZYDIS_OPERAND_TYPE_MEMORY ? number_of(operand->mem.base)
                                                                  : -1;
        used |= number < 0 ? 0 : 1u << number;
    }
    // The prefix bit that extends the base register was ignored so far, and may be set.
    bool extended = instruction->encoding == ZYDIS_INSTRUCTION_ENCODING_VEX    ? !instruction->raw.vex.B
                    : instruction->encoding == ZYDIS_INSTRUCTION_ENCODING_EVEX ? !instruction->raw.evex.B
                    : instruction->encoding == ZYDIS_INSTRUCTION_ENCODING_XOP  ? !instruction->raw.xop.B
                                                                               : instruction->raw.rex.B;
    int spare = extended ? 8 : 0;
    while (used >> spare & 1)
        spare++;
    emit_thread_local(out, OP_STORE, spare, &spill.other);
    emit_constant(out, spare, end_of(decoded) + (uint64_t)instruction->raw.disp.value);
    uint8_t *copy = out->at;
    emit_bytes(out, decoded->bytes, instruction->length);
    copy[instruction->raw.modrm.offset] = (uint8_t)(0x80 | instruction->raw.modrm.reg << 3 | (spare & 7));
    fill_bytes(copy + instruction->raw.disp.offset, 0, 4);
    emit_thread_local(out, OP_LOAD, spare, &spill.other);
}

static void relocate_conditional(struct emitter *out, const struct decoded *decoded, uintptr_t target) {
    const ZydisDecodedInstruction *instruction = &decoded->instruction;
    if (instruction->address_width != 64)
        EMIT(out, 0x67);
    bool is_long = instruction->opcode_map == ZYDIS_OPCODE_MAP_0F;
    EMIT(out, is_long ? 0x70 | (instruction->opcode & 15) : instruction->opcode,
         0); // its short form, over the next exit
    uint8_t *after = out->at;
    out->leave_to(out, end_of(decoded));
    after[-1] = (uint8_t)(out->at - after);
    out->leave_to(out, target);
}

static void emit_return_dropping(struct emitter *out, uint32_t dropped) {
    emit_thread_local(out, OP_STORE, RCX, &spill.rcx);
    EMIT(out, 0x59); // pop rcx
    if (dropped) {
        EMIT(out, 0x48, 0x8D, 0xA4, 0x24); // lea rsp, [rsp + dropped]
        emit_32(out, dropped);
    }
    out->leave_indirectly(out);
}

void emit_return(struct emitter *out) {
    emit_return_dropping(out, 0);
}

static void relocate_branch(struct emitter *out, const struct decoded *decoded) {
    const ZydisDecodedInstruction *instruction = &decoded->instruction;
    bool is_call = instruction->meta.category == ZYDIS_CATEGORY_CALL;
    uintptr_t target = end_of(decoded) + (uint64_t)instruction->raw.imm[0].value.s;
    if (instruction->meta.category == ZYDIS_CATEGORY_RET) {
        emit_return_dropping(out, (uint16_t)instruction->raw.imm[0].value.u);
    } else if (instruction->meta.category == ZYDIS_CATEGORY_COND_BR) {
        relocate_conditional(out, decoded, target);
    } else if (instruction->raw.imm[0].is_relative) {
        if (is_call)
            emit_push(out, end_of(decoded));
        out->leave_to(out, target);
    } else {
        emit_thread_local(out, OP_STORE, RCX, &spill.rcx);
        int reg = decoded->memory ? 0 : number_of(decoded->operands[0].reg.value);
        if (decoded->memory)
            emit_operand(out, OP_LOAD, RCX, decoded);
        else
            EMIT(out, 0x48 | reg >> 3, OP_LOAD, 0xC8 | (reg & 7)); // mov rcx, reg
        if (is_call)
            emit_push(out, end_of(decoded));
        out->leave_indirectly(out);
    }
}

bool relocate(struct emitter *out, const struct decoded *decoded) {
    const ZydisDecodedInstruction *instruction = &decoded->instruction;
    bool transfers = is_branch(instruction) && instruction->mnemonic != ZYDIS_MNEMONIC_XEND &&
                     instruction->mnemonic != ZYDIS_MNEMONIC_XABORT;
    if (transfers)
        relocate_branch(out, decoded);
    else if (is_pc_relative(decoded))
        relocate_pc_relative(out, decoded);
    else
        emit_bytes(out, decoded->bytes, instruction->length);
    return transfers;
}
