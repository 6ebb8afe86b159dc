// Detours and the blocks of the code cache, on AArch64.
#include "runtime/arch/translator.h"

#include "runtime/arch/aarch64/exclusive.h"
#include "runtime/arch/aarch64/fetch.h"
#include "runtime/arch/aarch64/stubs.h"
#include "runtime/arch/arch.h"
#include "runtime/arch/cache.h"
#include "runtime/arch/probes.h"

#include <sys/auxv.h>
#include <sys/mman.h>

// In gate.S. cache_gate calls cache_on_gate() with all registers saved.
void cache_gate(void);
void cache_log(void);
const uint8_t *cache_return_stub;
bool cache_saves_scalable_vectors;

struct gate_frame {
    uint64_t arguments[16];
    // On the way in, x16 is the target or the exit stub, and x17 the reason. After a branch, x17 says where
    // to go on.
    uint64_t x16, x17;
};

// A direct jump spans the whole cache.
enum { CACHE_SIZE = MACHINE_JUMP_REACH };
_Static_assert((long)CACHE_SIZE <= (long)MAX_CODE_CACHE, "the stated limit is an upper bound");

struct cache_head {
    const uint8_t *entries[1 << 14]; // by the low bits of an indirect target
};

// An exit whose target has not been translated yet. Its first instruction is replaced with a jump, which is
// among the few changes that another processor may see half way.
struct exit_stub {
    uint32_t code[4];
    uintptr_t target;
} __attribute__((packed));

static struct {
    struct cache_head *head;
    struct emitter *out;
    uint8_t *unlinked, *way_out;
} cache;

// Only the kernel can set the program counter and leave every register as it was. So a far jump to the
// program's own code is a trap, whose handler goes to x16 and pops the scratch frame.
enum { FAR_JUMP_TRAP = 0x4A46 }; // udf

static bool finish_far_jump(int number, const siginfo_t *info, ucontext_t *context) {
    enum { BRANCH_TYPE = 3 << 10 }; // With BTI it would ask for a landing pad.
    if (number != SIGILL || info->si_code <= 0 || *(const uint32_t *)MACHINE_PC(context) != FAR_JUMP_TRAP)
        return false;
    const struct scratch_frame *frame = (const void *)MACHINE_SP(context);
    MACHINE_PC(context) = MACHINE_REGISTER(context, X16);
    MACHINE_REGISTER(context, X16) = frame->x16;
    MACHINE_REGISTER(context, X17) = frame->x17;
    MACHINE_SP(context) += sizeof *frame;
    context->uc_mcontext.pstate &= ~(uint64_t)BRANCH_TYPE;
    return true;
}
REGISTER(handle_trap, finish_far_jump);

static void jump_back_by_x16(struct emitter *out) {
    emit_32(out, FAR_JUMP_TRAP);
}

static void jump_back(struct emitter *out, uintptr_t target) {
    if (jump_reaches(out->at, target)) {
        emit_jump(out, (const void *)target);
        return;
    }
    emit_push_scratch(out);
    emit_constant(out, X16, target);
    jump_back_by_x16(out);
}

bool translator_write_detour(uint8_t *detour, uintptr_t pc) {
    struct emitter out = {detour, jump_back, jump_back_by_x16};
    struct sequence sequence;
    if (sequence_surrounds(pc))
        return false;
    if (sequence_find(&sequence, pc))
        sequence_relocate(&out, &sequence);
    else if (!relocate(&out, fetch(pc), pc))
        jump_back(&out, pc + sizeof(code_unit));
    ASSERT(out.at <= detour + MACHINE_LONGEST_RELOCATION);
    return true;
}

// Here only atomic instructions both read and write.
// NOLINTNEXTLINE(readability-non-const-parameter)
size_t translator_split_operand(uintptr_t pc, const ucontext_t *context, uintptr_t *address) {
    (void)pc, (void)context, (void)address;
    return 0;
}

// Both are for the time that a scratch frame is pushed.
static void emit_save_link(struct emitter *out, unsigned expected) {
    emit_32(out, 0xA90103FE | expected << 10); // stp lr, expected, [sp, 16]
}

static void emit_call(struct emitter *out, void (*function)(void), uint32_t x17) {
    emit_constant(out, X17, x17);
    emit_constant(out, LR, (uintptr_t)function);
    emit_32(out, 0xD63F03C0); // blr lr
    emit_32(out, 0xF9400BFE); // ldr lr, [sp, 16]
}

void translator_add_gate(struct emitter *out, uint32_t reason) {
    emit_push_scratch(out);
    emit_save_link(out, XZR);
    emit_call(out, cache_gate, reason);
    emit_pop_scratch(out);
}

static void emit_jump_by_x17(struct emitter *out) {
    emit_32(out, 0xD61F0220); // br x17
}

static uint8_t *add_branch_gate(struct emitter *out, enum gate_reason reason) {
    uint8_t *start = out->at;
    emit_save_link(out, XZR);
    emit_call(out, cache_gate, reason);
    emit_jump_by_x17(out);
    return start;
}

// Each block has the pop of a scratch frame just before its entry, for those who come with one.
uint8_t *translator_begin_block(struct emitter *out) {
    emit_pop_scratch(out);
    return out->at;
}

static const uint8_t *popping_entry(const uint8_t *code) {
    return code - sizeof(code_unit);
}

static void leave_to(struct emitter *out, uintptr_t target) {
    const uint8_t *known = cache_block_at(target);
    if (known) {
        emit_jump(out, known);
        return;
    }
    emit_32(out, MACHINE_NO_OPERATION);
    emit_push_scratch(out);
    emit_32(out, 0x10FFFFD0); // adr x16, the stub
    emit_jump(out, cache.unlinked);
    emit_bytes(out, &target, sizeof target);
}

static void leave_by_x16(struct emitter *out) {
    uint32_t pages = (uint32_t)(((uintptr_t)cache.head >> 12) - ((uintptr_t)out->at >> 12));
    emit_32(out, 0x90000000 | bits(pages, 0, 2) << 29 | bits(pages, 2, 19) << 5 | X17); // adrp x17, entries
    emit_32(out, 0x8B302631); // add x17, x17, w16, uxth 1
    emit_32(out, 0xF9400231); // ldr x17, [x17]
    emit_jump_by_x17(out);
}

// Goes on to `code` if the indirect target is `pc`, and to the previous entry of its chain if not.
static void add_entry(void *from, uintptr_t pc, const uint8_t *code) {
    (void)from;
    struct emitter *out = cache.out;
    const uint8_t **chain = &cache.head->entries[(uint16_t)pc / sizeof(code_unit)];
    uint8_t *entry = out->at;
    emit_constant(out, X17, pc);
    emit_32(out, 0xCA100231); // eor x17, x17, x16
    emit_32(out, 0xB4000051); // cbz x17, past the next jump
    emit_jump(out, *chain);
    emit_jump(out, popping_entry(code));
    machine_flush_code(entry, (size_t)(out->at - entry));
    __atomic_store_n(chain, entry, __ATOMIC_RELEASE);
}

static void link_stub(void *stub, uintptr_t target, const uint8_t *code) {
    (void)target;
    patch_code(stub, with_distance(OP_BRANCH, code - (uint8_t *)stub));
}

void cache_on_gate(struct gate_frame *frame) {
    enum gate_reason reason = (enum gate_reason)frame->x17;
    if (reason != GATE_DIRECT && reason != GATE_INDIRECT) {
        cache_on_call(reason, frame->arguments[0], frame->arguments[1], frame->arguments[2]);
        return;
    }
    struct exit_stub *stub = (struct exit_stub *)frame->x16;
    if (reason == GATE_DIRECT)
        frame->x16 = stub->target;
    const uint8_t *code = cache_on_branch(stub, frame->x16, reason == GATE_DIRECT ? link_stub : add_entry);
    frame->x17 = (uintptr_t)(code ? popping_entry(code) : cache.way_out);
    // libc blocks every signal for a moment in places, and the kernel kills for a trap that is blocked.
    if (!code)
        SYS(rt_sigprocmask, SIG_UNBLOCK, &(uint64_t){1 << (SIGILL - 1)}, NULL, sizeof(uint64_t));
}

static void emit_log(struct emitter *out, uintptr_t pc, const struct memory_operand *operand) {
    struct traced_instruction facts = {.size = (uint8_t)operand->size,
                                       .flags = (operand->writes ? ACCESS_WRITE : 0) |
                                                (operand->is_atomic ? ACCESS_ATOMIC : 0),
                                       .compares = operand->compares,
                                       .branches = !operand->size};
    uint32_t number = cache_number_instruction(pc, facts);
    uint8_t *probe = out->at;
    emit_32(out, MACHINE_NO_OPERATION);
    emit_push_scratch(out);
    emit_save_link(out, operand->expected);
    if (operand->size)
        emit_address(out, operand);
    else
        emit_constant(out, X16, 0);
    emit_call(out, cache_log, number);
    emit_pop_scratch(out);
    probe_add(number, probe, out);
}

probe_head translator_skip(size_t length) {
    return with_distance(OP_BRANCH, (ptrdiff_t)length);
}

static void log_access(struct emitter *out, uintptr_t pc, struct memory_operand operand) {
    if (operand.size && operand.base != SP && !stub_holds(pc))
        emit_log(out, pc, &operand);
}

static void instrument(struct emitter *out, uint32_t instruction, uintptr_t pc) {
    struct memory_operand operand;
    if (is_load_or_store(instruction) && !is_store_exclusive(instruction))
        log_access(out, pc, decode_memory(instruction));
    else if (is_scalable_load_or_store(
                 instruction)) // In libc it is in memcpy or the like, whose range is known.
        count_loss(LIMIT_UNDECODED, !cache_is_in_libc());
    else if (stub_is_called(pc, &operand) && (operand.size || !cache_is_in_libc()))
        emit_log(out, pc, &operand);
}

struct translation translator_add_instruction(struct emitter *out, uintptr_t pc, bool logs) {
    struct sequence sequence;
    uint32_t instruction = fetch(pc);
    if (sequence_find(&sequence, pc)) {
        if (logs)
            log_access(out, pc, sequence_operand(&sequence));
        sequence_relocate(out, &sequence);
        return (struct translation){sizeof instruction, true};
    }
    if (logs)
        instrument(out, instruction, pc);
    return (struct translation){sizeof instruction, relocate(out, instruction, pc)};
}

void translator_add_return(struct emitter *out) {
    emit_return(out);
}

void translator_add_native_return(struct emitter *out) {
    emit_32(out, OP_RETURN);
}

uint8_t *translator_start(struct emitter *out) {
    long pages = SYS(mmap, 0, CACHE_SIZE, PROT_READ | PROT_WRITE | PROT_EXEC,
                     MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1);
    if (pages < 0)
        return NULL;
    SYS(madvise, pages, CACHE_SIZE, MADV_HUGEPAGE);
    cache_saves_scalable_vectors = getauxval(AT_HWCAP) & HWCAP_SVE;
    cache.head = (struct cache_head *)pages;
    cache.out = out;
    *out = (struct emitter){(uint8_t *)(cache.head + 1), leave_to, leave_by_x16};

    uint8_t *miss = add_branch_gate(out, GATE_INDIRECT);
    for (size_t i = 0; i < LENGTH_OF(cache.head->entries); i++)
        cache.head->entries[i] = miss;
    cache.unlinked = add_branch_gate(out, GATE_DIRECT);
    cache.way_out = out->at;
    jump_back_by_x16(out);
    cache_return_stub = out->at;
    emit_return(out);
    machine_flush_code(miss, (size_t)(out->at - miss));
    return (uint8_t *)pages + CACHE_SIZE;
}
