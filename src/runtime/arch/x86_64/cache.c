// The code cache: translates each basic block when it is first reached, and links the blocks to each other.
// The loader and the runtime are translated too, without logging, so that control never has to be won back.
#include "runtime/arch/x86_64/breakpoints.h"
#include "runtime/arch/x86_64/log.h"
#include "runtime/arch/x86_64/probes.h"
#include "runtime/arch/x86_64/relocate.h"
#include "runtime/base/modules.h"
#include "runtime/record/events.h"

#include <dlfcn.h>
#include <gnu/libc-version.h>
#include <sys/mman.h>

enum { LONGEST_BLOCK = 64, BLOCK_ROOM = 2 * LONGEST_BLOCK * LONGEST_RELOCATION, FIRST_BLOCKS = 1 << 16 };
// The reasons from GATE_COPY on are calls and instructions whose accesses are known from their arguments.
enum gate_reason {
    GATE_DRAIN,
    GATE_END_STRETCH,
    GATE_DIRECT,
    GATE_INDIRECT,
    GATE_EXIT,
    GATE_COPY,
    GATE_FILL,
    GATE_COMPARE,
    GATE_INPUT,
    GATE_OUTPUT,
    GATE_FREE,
    GATE_FRESH,
    GATE_UNMAP,
    GATE_STRING_COPY,
    GATE_STRING_FILL
};

static const struct {
    const char *name;
    enum gate_reason reason;
} known_calls[] = {{"memcpy", GATE_COPY},    {"memmove", GATE_COPY},    {"memset", GATE_FILL},
                   {"memcmp", GATE_COMPARE}, {"bcmp", GATE_COMPARE},    {"munmap", GATE_UNMAP},
                   {"read", GATE_INPUT},     {"pread64", GATE_INPUT},   {"recv", GATE_INPUT},
                   {"write", GATE_OUTPUT},   {"pwrite64", GATE_OUTPUT}, {"send", GATE_OUTPUT},
                   {"_exit", GATE_EXIT}};

struct gate_frame {
    uint64_t r11, r10, r9, r8, rdi, rsi, rbx, rdx, rcx, rax, flags, return_address;
    uint32_t reason; // with a string instruction's element size above the low byte
};

struct block {
    uintptr_t pc;
    uint8_t *code;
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
    atomic_int lock;
    struct cache_head *head;
    struct emitter out;
    uint8_t *miss, *unlinked;
    struct block *blocks;
    size_t block_count, block_capacity, instruction_count;
    const struct module *module; // of the latest block
    const struct module *libc;
    struct call {
        uintptr_t pc;
        enum gate_reason reason;
    } calls[LENGTH_OF(known_calls) + 2];
} cache;

static void emit_call_through(struct emitter *out, const void *pointer) {
    EMIT(out, 0xFF, 0x14, 0x25);
    emit_32(out, (uint32_t)(uintptr_t)pointer);
}

static void emit_gate(struct emitter *out, uint32_t reason) {
    EMIT(out, 0x48, 0x8D, 0x64, 0x24, 0x80, 0x68); // lea rsp, [rsp - 128]; push reason
    emit_32(out, reason);
    emit_call_through(out, &cache.head->gate);
    EMIT(out, 0x48, 0x8D, 0xA4, 0x24, 136, 0, 0, 0); // lea rsp, [rsp + 136]
}

static struct block *block_slot(uintptr_t pc) {
    size_t at = hash_word(pc) & (cache.block_capacity - 1);
    while (cache.blocks[at].pc && cache.blocks[at].pc != pc)
        at = (at + 1) & (cache.block_capacity - 1);
    return &cache.blocks[at];
}

static void leave_to(struct emitter *out, uintptr_t target) {
    const struct block *known = block_slot(target);
    if (known->code) {
        emit_jump(out, known->code);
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
static void add_entry(uintptr_t pc, const uint8_t *code) {
    struct emitter *out = &cache.out;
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

static uint8_t relevance_of(uintptr_t pc) {
    return (cache.module->in_focus ? ACCESS_FOCUS : 0) | (aims_at(cache.module, pc) ? ACCESS_AIMED : 0);
}

static void emit_log(struct emitter *out, const struct decoded *decoded, unsigned size, unsigned flags) {
    struct module_pc named = {cache.module->id, (uint32_t)(decoded->pc - cache.module->bias)};
    ZydisInstructionCategory category = decoded->instruction.meta.category;
    uint8_t *probe = out->at;
    EMIT(out, 0x48, 0x8D, 0x64, 0x24, 0x80, 0x50); // lea rsp, [rsp - 128]; push rax
    if (size)
        emit_operand(out, OP_ADDRESS, RAX, decoded);
    EMIT(out, 0x68);
    // Overlapping blocks translate an instruction twice, and its visits must count as one series.
    struct block *known = block_slot(~decoded->pc);
    if (!known->pc) {
        traced_instructions[++cache.instruction_count] = (struct traced_instruction){
            named,
            (uint8_t)size,
            (uint8_t)(flags | relevance_of(decoded->pc)),
            decoded->instruction.mnemonic == ZYDIS_MNEMONIC_CMPXCHG,
            category == ZYDIS_CATEGORY_CALL || category == ZYDIS_CATEGORY_UNCOND_BR,
            cache.module == cache.libc};
        *known = (struct block){~decoded->pc, (uint8_t *)cache.instruction_count};
        cache.block_count++;
    }
    emit_32(out, (uint32_t)(uintptr_t)known->code);
    emit_call_through(out, &cache.head->log);
    EMIT(out, 0x58, 0x48, 0x8D, 0xA4, 0x24, 128, 0, 0, 0); // pop rax; lea rsp, [rsp + 128]
    probe_add((uint32_t)(uintptr_t)known->code, probe, out);
}

static void instrument(struct emitter *out, const struct decoded *decoded) {
    const ZydisDecodedInstruction *instruction = &decoded->instruction;
    const ZydisDecodedOperand *operand = decoded->memory;
    unsigned pair = instruction->opcode & ~1u;
    if (instruction->meta.category == ZYDIS_CATEGORY_STRINGOP &&
        (instruction->attributes & ZYDIS_ATTRIB_HAS_REP) && (pair == 0xA4 || pair == 0xAA)) {
        if (cache.module == cache.libc) // It is inside memcpy or memset, whose range is known.
            return;
        emit_log(out, decoded, 0, 0);
        emit_gate(out, (pair == 0xA4 ? GATE_STRING_COPY : GATE_STRING_FILL) | instruction->operand_width / 8u
                                                                                  << 8);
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

static void list_instruction(uintptr_t pc) {
    struct result *result = runtime.result;
    bool is_interpreter = is_interpreter_module(cache.module);
    if (!this_thread || this_thread->inside > 1)
        return;
    if (result->instruction_count >= (is_interpreter ? MAX_INSTRUCTIONS / 2 : MAX_INSTRUCTIONS)) {
        count_loss(LIMIT_INSTRUCTIONS, 1);
        return;
    }
    struct module_pc named = {cache.module->id, (uint32_t)(pc - cache.module->bias)};
    runtime.channel->instructions[result->instruction_count++] =
        (struct instruction){named, (uint16_t)this_thread->id, relevance_of(pc)};
}

// NULL if the code has to run natively.
static uint8_t *translate(uintptr_t pc) {
    struct emitter *out = &cache.out;
    uint8_t *code = out->at;
    if (pc == (uintptr_t)cache_leave) {
        EMIT(out, 0xC3); // ret
        return code;
    }
    if (pc == (uintptr_t)log_end_stretch || pc == (uintptr_t)cache_enter) {
        if (pc != (uintptr_t)cache_enter)
            emit_gate(out, GATE_END_STRETCH);
        emit_return(out);
        return code;
    }
    bool logs = runtime.channel->request.mode == MODE_TRACE_CONFLICTS,
         is_target = !cache.module->is_system && !cache.module->is_runtime;
    for (size_t i = 0; logs && i < LENGTH_OF(cache.calls); i++)
        if (cache.calls[i].pc == pc && (!i || cache.calls[i - 1].pc != pc))
            emit_gate(out, cache.calls[i].reason);
    for (int count = 0; count < LONGEST_BLOCK; count++) {
        struct decoded decoded;
        if (!decode(&decoded, pc, breakpoint_original_byte(pc))) {
            count_loss(LIMIT_UNDECODED, !count);
            if (!count)
                return NULL;
            break;
        }
        if (breakpoint_copy(pc, out->at))
            EMIT(out, TRAP_BYTE);
        if (logs && (is_target || cache.module == cache.libc))
            instrument(out, &decoded);
        else if (is_target && runtime.tracing)
            list_instruction(pc);
        if (relocate(out, &decoded))
            return code;
        pc += decoded.instruction.length;
    }
    leave_to(out, pc);
    return code;
}

static bool grow_blocks(void) {
    struct block *old = cache.blocks;
    size_t old_capacity = cache.block_capacity, capacity = old ? 4 * old_capacity : 2 * FIRST_BLOCKS;
    struct block *blocks = trace_reserve(capacity * sizeof *blocks);
    if (!blocks)
        return false;
    cache.blocks = blocks;
    cache.block_capacity = capacity;
    for (size_t i = 0; old && i < old_capacity; i++)
        if (old[i].pc)
            *block_slot(old[i].pc) = old[i];
    return true;
}

static bool has_room(void) {
    return cache.out.at + BLOCK_ROOM <= (uint8_t *)cache.head + MAX_CODE_CACHE &&
           probes_have_room(LONGEST_BLOCK) &&
           (2 * cache.block_count <= cache.block_capacity || grow_blocks());
}

static uint8_t *code_for(uintptr_t pc) {
    if (block_slot(pc)->code)
        return block_slot(pc)->code;
    if (!cache.module || pc < cache.module->start || pc >= cache.module->end)
        cache.module = module_at(pc);
    enum limit limit = !cache.module ? LIMIT_GENERATED_CODE
                       : cache.instruction_count + LONGEST_BLOCK >= MAX_TRACED_INSTRUCTIONS
                           ? LIMIT_TRACED_INSTRUCTIONS
                       : has_room() ? LIMIT_COUNT
                                    : LIMIT_CODE_CACHE;
    if (limit != LIMIT_COUNT) {
        count_loss(limit, 1);
        return NULL;
    }
    uint8_t *code = translate(pc);
    if (code) {
        *block_slot(pc) = (struct block){pc, code};
        cache.block_count++;
    }
    return code;
}

static void dispatch(bool is_direct) {
    struct exit_stub *stub = (struct exit_stub *)(uintptr_t)spill.exit;
    uintptr_t pc = is_direct ? stub->target : spill.target;
    spin_lock(&cache.lock);
    uint8_t *code = code_for(pc);
    if (code && is_direct) {
        uint64_t jump = 0xE9 | (uint64_t)(uint32_t)(code - stub->code - 5) << 8;
        __atomic_store_n((uint64_t *)(uintptr_t)stub, jump, __ATOMIC_RELEASE);
    } else if (code) {
        add_entry(pc, code);
    }
    spin_unlock(&cache.lock);
    spill.target = code ? (uintptr_t)code : pc; // natively, until the next scheduling point
}

static void note_ranges(struct thread *self, const struct gate_frame *frame) {
    enum gate_reason reason = frame->reason & 0xFF;
    size_t size = reason >= GATE_STRING_COPY ? frame->rcx * (frame->reason >> 8)
                  : reason >= GATE_FREE      ? frame->rsi
                                             : frame->rdx;
    if (reason != GATE_FRESH && reason != GATE_INPUT && reason != GATE_OUTPUT)
        trace_add_range(self, frame->rdi, size, reason != GATE_COMPARE);
    if (reason == GATE_FRESH || reason == GATE_UNMAP)
        trace_forget(self, frame->rdi, size);
    if (reason == GATE_COPY || reason == GATE_COMPARE || reason == GATE_STRING_COPY || reason == GATE_INPUT ||
        reason == GATE_OUTPUT)
        trace_add_range(self, frame->rsi, size, reason == GATE_INPUT);
}

void cache_on_gate(const struct gate_frame *frame) {
    struct thread *self = this_thread;
    int saved_errno = errno;
    bool is_target = self && !self->inside && self->traced && self == scheduler.running && runtime.tracing;
    if (self)
        self->inside++;
    if (frame->reason == GATE_DIRECT || frame->reason == GATE_INDIRECT) {
        dispatch(frame->reason == GATE_DIRECT);
    } else if (frame->reason == GATE_DRAIN) {
        log_drain();
    } else if (frame->reason == GATE_END_STRETCH) {
        log_end_stretch();
    } else if (is_target && frame->reason == GATE_EXIT) {
        log_end_stretch();
        trace_finish();
    } else if (is_target) {
        log_drain();
        note_ranges(self, frame);
    }
    if (self)
        self->inside--;
    errno = saved_errno;
}

bool cache_start(void) {
    long pages = SYS(mmap, 0, MAX_CODE_CACHE, PROT_READ | PROT_WRITE | PROT_EXEC,
                     MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_32BIT, -1);
    if (pages < 0 || !grow_blocks() || !probes_start() ||
        !(traced_instructions = reserve_pages(MAX_TRACED_INSTRUCTIONS * sizeof *traced_instructions)))
        return false;
    SYS(madvise, pages, MAX_CODE_CACHE, MADV_HUGEPAGE);
    cache.head = (struct cache_head *)pages;
    cache.head->gate = cache_gate;
    cache.head->log = cache_log;
    struct emitter *out = &cache.out;
    *out = (struct emitter){(uint8_t *)(cache.head + 1), leave_to, leave_by_rcx};

    cache.miss = out->at;
    emit_thread_local(out, OP_LOAD, RCX, &spill.rcx);
    emit_gate(out, GATE_INDIRECT);
    emit_jump_through(out, &spill.target);
    cache.unlinked = out->at;
    emit_gate(out, GATE_DIRECT);
    emit_jump_through(out, &spill.target);
    cache_return_stub = out->at;
    emit_return(out);

    size_t count = 0;
    for (; count < LENGTH_OF(known_calls); count++)
        cache.calls[count] =
            (struct call){(uintptr_t)dlsym(RTLD_DEFAULT, known_calls[count].name), known_calls[count].reason};
    cache.calls[count++] = (struct call){(uintptr_t)trace_note_write, GATE_FREE};
    cache.calls[count] = (struct call){(uintptr_t)trace_note_fresh, GATE_FRESH};
    cache.libc = module_at((uintptr_t)gnu_get_libc_version());
    return true;
}
