// Detours and the blocks of the code cache, on x86-64.
#include "runtime/arch/translator.h"

#include "runtime/arch/cache.h"
#include "runtime/arch/probes.h"
#include "runtime/arch/x86_64/relocate.h"

#include <sys/mman.h>

// In gate.S. cache_gate calls cache_on_gate() with all registers saved.
void cache_gate(void);
void cache_log(void);

struct gate_frame {
    uint64_t r11, r10, r9, r8, rdi, rsi, rbx, rdx, rcx, rax, flags, return_address;
    uint32_t reason; // with a string instruction's element size above the low byte
};

// At the start of the cache. It lies in the lowest 2 GiB, so that emitted code can name any part in 32 bits.
struct cache_head {
    void (*gate)(void), (*log)(void);
    uint32_t entries[1 << 16]; // by the low bits of an indirect target: how far past `miss` its entry is
};

// An exit whose target has not been translated yet. It is replaced with a jump, in one store.
struct exit_stub {
    uint8_t code[18];
    uintptr_t target;
} __attribute__((packed));

const uint8_t *cache_return_stub;

static struct {
    struct cache_head *head;
    struct emitter *out;
    uint8_t *miss, *unlinked;
} cache;

static void jump_back(struct emitter *out, uintptr_t target) {
    EMIT(out, 0xFF, 0x25, 0, 0, 0, 0); // jmp [rip]
    emit_bytes(out, &target, sizeof target);
}

static void jump_back_by_rcx(struct emitter *out) {
    emit_thread_local(out, OP_STORE, RCX, &spill.target);
    emit_thread_local(out, OP_LOAD, RCX, &spill.rcx);
    emit_jump_through(out, &spill.target);
}

bool translator_write_detour(uint8_t *detour, uintptr_t pc) {
    struct decoded decoded;
    if (!decode(&decoded, pc))
        return false;
    struct emitter out = {detour, jump_back, jump_back_by_rcx};
    if (!relocate(&out, &decoded))
        jump_back(&out, pc + decoded.instruction.length);
    return true;
}

size_t translator_split_operand(uintptr_t pc, const ucontext_t *context, uintptr_t *address) {
    struct decoded decoded;
    if (!decode(&decoded, pc) || !decoded_splits(&decoded))
        return 0;
    *address = decoded_address(&decoded, context);
    return decoded.memory->size / 8;
}

static void emit_call_through(struct emitter *out, const void *pointer) {
    EMIT(out, 0xFF, 0x14, 0x25);
    emit_32(out, (uint32_t)(uintptr_t)pointer);
}

void translator_add_gate(struct emitter *out, uint32_t reason) {
    EMIT(out, 0x48, 0x8D, 0x64, 0x24, 0x80, 0x68); // lea rsp, [rsp - 128]; push reason
    emit_32(out, reason);
    emit_call_through(out, &cache.head->gate);
    EMIT(out, 0x48, 0x8D, 0xA4, 0x24, 136, 0, 0, 0); // lea rsp, [rsp + 136]
}

static void leave_to(struct emitter *out, uintptr_t target) {
    const uint8_t *known = cache_block_at(target);
    if (known) {
        emit_jump(out, known);
        return;
    }
    while ((uintptr_t)out->at % 8)
        EMIT(out, 0x90);
    uint8_t *stub = out->at;
    emit_thread_local(out, 0xC7, 0, &spill.exit); // mov spill.exit, the stub
    emit_32(out, (uint32_t)(uintptr_t)stub);
    emit_jump(out, cache.unlinked);
    emit_bytes(out, &target, sizeof target);
}

static void leave_by_rcx(struct emitter *out) {
    emit_thread_local(out, OP_STORE, RCX, &spill.target);
    EMIT(out, 0x0F, 0xB7, 0xC9, 0x8B, 0x0C, 0x8D); // movzx ecx, cx; mov ecx, [entries + 4 * rcx]
    emit_32(out, (uint32_t)(uintptr_t)cache.head->entries);
    EMIT(out, 0x8D, 0x89); // lea ecx, [rcx + miss]
    emit_32(out, (uint32_t)(uintptr_t)cache.miss);
    EMIT(out, 0xFF, 0xE1); // jmp rcx
}

// Goes on to `code` if the indirect target is `pc`, and to the previous entry of its chain if not.
static void add_entry(void *from, uintptr_t pc, const uint8_t *code) {
    (void)from;
    struct emitter *out = cache.out;
    uint32_t *chain = &cache.head->entries[pc & 0xFFFF], entry = (uint32_t)(out->at - cache.miss);
    emit_thread_local(out, OP_STORE, RAX, &spill.other);
    emit_thread_local(out, OP_LOAD, RCX, &spill.target);
    emit_constant(out, RAX, -pc);
    EMIT(out, 0x48, 0x8D, 0x0C, 0x01); // lea rcx, [rcx + rax]
    emit_thread_local(out, OP_LOAD, RAX, &spill.other);
    EMIT(out, 0xE3, 5); // jrcxz
    emit_jump(out, cache.miss + *chain);
    emit_thread_local(out, OP_LOAD, RCX, &spill.rcx);
    emit_jump(out, code);
    __atomic_store_n(chain, entry, __ATOMIC_RELEASE);
}

static void link_stub(void *stub, uintptr_t target, const uint8_t *code) {
    (void)target;
    uint64_t jump = 0xE9 | (uint64_t)(uint32_t)(code - (uint8_t *)stub - 5) << 8;
    __atomic_store_n((uint64_t *)stub, jump, __ATOMIC_RELEASE);
}

void cache_on_gate(const struct gate_frame *frame) {
    if (frame->reason != GATE_DIRECT && frame->reason != GATE_INDIRECT) {
        size_t element = frame->reason >> 8;
        cache_on_call(frame->reason & 0xFF, frame->rdi, frame->rsi,
                      element ? frame->rcx * element : frame->rdx);
        return;
    }
    bool is_direct = frame->reason == GATE_DIRECT;
    struct exit_stub *stub = (struct exit_stub *)(uintptr_t)spill.exit;
    uintptr_t target = is_direct ? stub->target : spill.target;
    const uint8_t *code = cache_on_branch(stub, target, is_direct ? link_stub : add_entry);
    spill.target = code ? (uintptr_t)code : target;
}

static void emit_log(struct emitter *out, const struct decoded *decoded, unsigned size, unsigned flags) {
    ZydisInstructionCategory category = decoded->instruction.meta.category;
    struct traced_instruction facts = {.size = (uint8_t)size,
                                       .flags = (uint8_t)flags,
                                       .compares = decoded->instruction.mnemonic == ZYDIS_MNEMONIC_CMPXCHG,
                                       .branches = category == ZYDIS_CATEGORY_CALL ||
                                                   category == ZYDIS_CATEGORY_UNCOND_BR};
    uint32_t number = cache_number_instruction(decoded->pc, facts);
    uint8_t *probe = out->at;
    EMIT(out, 0x48, 0x8D, 0x64, 0x24, 0x80, 0x50); // lea rsp, [rsp - 128]; push rax
    if (size)
        emit_operand(out, OP_ADDRESS, RAX, decoded);
    EMIT(out, 0x68);
    emit_32(out, number);
    emit_call_through(out, &cache.head->log);
    EMIT(out, 0x58, 0x48, 0x8D, 0xA4, 0x24, 128, 0, 0, 0); // pop rax; lea rsp, [rsp + 128]
    probe_add(number, probe, out);
}

probe_head translator_skip(size_t length) {
    ASSERT(length < INT8_MAX);
    return (probe_head)(0xEB | (length - 2) << 8); // jmp
}

static void instrument(struct emitter *out, const struct decoded *decoded) {
    const ZydisDecodedInstruction *instruction = &decoded->instruction;
    const ZydisDecodedOperand *operand = decoded->memory;
    unsigned pair = instruction->opcode & ~1u;
    if (instruction->meta.category == ZYDIS_CATEGORY_STRINGOP &&
        (instruction->attributes & ZYDIS_ATTRIB_HAS_REP) && (pair == 0xA4 || pair == 0xAA)) {
        if (cache_is_in_libc()) // It is inside memcpy or memset, whose range is known.
            return;
        emit_log(out, decoded, 0, 0);
        translator_add_gate(out,
                            (pair == 0xA4 ? GATE_COPY : GATE_FILL) | instruction->operand_width / 8u << 8);
        return;
    }
    if (!operand || operand->mem.type != ZYDIS_MEMOP_TYPE_MEM || operand->mem.base == ZYDIS_REGISTER_RSP ||
        instruction->address_width != 64)
        return;
    if (operand->mem.segment == ZYDIS_REGISTER_FS || operand->mem.segment == ZYDIS_REGISTER_GS ||
        !operand->size || operand->size > 512)
        return;
    ZydisInstructionCategory category = instruction->meta.category;
    if (category == ZYDIS_CATEGORY_WIDENOP || category == ZYDIS_CATEGORY_NOP ||
        category == ZYDIS_CATEGORY_PREFETCH)
        return;

    emit_log(out, decoded, operand->size / 8,
             (operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE ? ACCESS_WRITE : 0) |
                 (decoded_is_atomic(decoded) ? ACCESS_ATOMIC : 0) |
                 (decoded_splits(decoded) ? ACCESS_SPLITS : 0));
}

uint8_t *translator_begin_block(struct emitter *out) {
    return out->at;
}

struct translation translator_add_instruction(struct emitter *out, uintptr_t pc, bool logs) {
    struct decoded decoded;
    if (!decode(&decoded, pc))
        return (struct translation){0};
    if (logs)
        instrument(out, &decoded);
    return (struct translation){decoded.instruction.length, relocate(out, &decoded)};
}

void translator_add_return(struct emitter *out) {
    emit_return(out);
}

void translator_add_native_return(struct emitter *out) {
    EMIT(out, 0xC3); // ret
}

uint8_t *translator_start(struct emitter *out) {
    long pages = SYS(mmap, 0, MAX_CODE_CACHE, PROT_READ | PROT_WRITE | PROT_EXEC,
                     MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_32BIT, -1);
    if (pages < 0)
        return NULL;
    SYS(madvise, pages, MAX_CODE_CACHE, MADV_HUGEPAGE);
    cache.head = (struct cache_head *)pages;
    cache.head->gate = cache_gate;
    cache.head->log = cache_log;
    cache.out = out;
    *out = (struct emitter){(uint8_t *)(cache.head + 1), leave_to, leave_by_rcx};

    cache.miss = out->at;
    emit_thread_local(out, OP_LOAD, RCX, &spill.rcx);
    translator_add_gate(out, GATE_INDIRECT);
    emit_jump_through(out, &spill.target);
    cache.unlinked = out->at;
    translator_add_gate(out, GATE_DIRECT);
    emit_jump_through(out, &spill.target);
    cache_return_stub = out->at;
    emit_return(out);
    return (uint8_t *)pages + MAX_CODE_CACHE;
}
