// On x86 a store waits in its processor's buffer, so other processors may see it after the thread's later
// loads. Stores leave the buffer in order, and a fence, a locked instruction or an interrupt empties it.
//
// To hold a store back, its thread is single-stepped from there, and each store is noted. Before anything
// that might empty the buffer, they are all undone and the thread is paused. They are redone before it goes
// on. Emptying the buffer is always allowed, so that is the answer to every doubt.
#include "runtime/arch/arch.h"
#include "runtime/arch/breakpoints.h"
#include "runtime/arch/x86_64/relocate.h"
#include "runtime/base/unwind.h"
#include "runtime/record/play.h"
#include "runtime/sched/signals.h"

#include <linux/membarrier.h>

enum {
    TRAP_FLAG = 1 << 8,
    RED_ZONE = 128,
    MOST_STORES = 32, // Real buffers have room for more.
    MOST_STEPS = 1000,
    WIDEST_STORE = 64,
};
// No program can count on a store being seen sooner, and none is hidden for longer.
#define LONGEST_HOLD MILLISECOND

struct store {
    uintptr_t address;
    size_t size; // 0 for none
    uint8_t before[WIDEST_STORE], after[WIDEST_STORE];
};

static struct {
    struct thread *owner; // NULL while the buffer is empty
    bool is_hidden;       // The stores have been undone.
    int64_t hidden_at;
    size_t count;
    struct store stores[MOST_STORES];
} buffer;

static THREAD_LOCAL struct {
    const struct choice *choice; // NULL unless the thread is being stepped
    uint32_t instructions, accesses, steps, signals_taken;
    bool has_loaded, blocks_traps;
    uintptr_t lowest_sp;
} walk;

static void start(void) {
    runtime.channel->abilities.can_hold_stores = true;
}
REGISTER(on_start, start);

static void write_before(void *store) {
    const struct store *own = store;
    copy_bytes((void *)own->address, own->before, own->size);
}

static void write_after(void *store) {
    const struct store *own = store;
    copy_bytes((void *)own->address, own->after, own->size);
}

static void drain(void) {
    for (size_t i = 0; buffer.is_hidden && i < buffer.count; i++)
        guarded(write_after, &buffer.stores[i]); // Another thread may have unmapped it.
    buffer.owner = NULL;
    buffer.is_hidden = false;
}
REGISTER(on_barrier_for_all, drain);

static void drain_if_late(void) {
    if (buffer.is_hidden && scheduler.now - buffer.hidden_at > LONGEST_HOLD)
        drain();
}
REGISTER(on_switch_in, drain_if_late);

static void drain_at_point(struct thread *self) {
    (void)self;
    drain_if_late();
}
REGISTER(on_point_passed, drain_at_point);

// Other threads are about to see the stores, which therefore cannot be taken back.
static void drain_unless_hidden(const struct thread *from, enum stretch_end end) {
    (void)from, (void)end;
    if (!buffer.is_hidden)
        buffer.owner = NULL;
}
REGISTER(on_switch_out, drain_unless_hidden);

// Its stack is about to be read.
static void drain_own(struct thread *self) {
    if (self && self == buffer.owner)
        drain();
}
REGISTER(on_halt, drain_own);
REGISTER(on_visit, drain_own);

static bool may_drain(const struct decoded *decoded) {
    switch (decoded->instruction.mnemonic) {
    case ZYDIS_MNEMONIC_MFENCE:
    case ZYDIS_MNEMONIC_SFENCE:
    case ZYDIS_MNEMONIC_LFENCE:
    case ZYDIS_MNEMONIC_CPUID:
    case ZYDIS_MNEMONIC_SERIALIZE:
    case ZYDIS_MNEMONIC_CLFLUSH:
    case ZYDIS_MNEMONIC_IRETQ:
    case ZYDIS_MNEMONIC_PUSHFQ: // These two would meet the trap flag.
    case ZYDIS_MNEMONIC_POPFQ:
        return true;
    default:
        break;
    }
    ZydisInstructionCategory category = decoded->instruction.meta.category;
    return (decoded->memory && decoded_is_atomic(decoded)) || category == ZYDIS_CATEGORY_SYSCALL ||
           category == ZYDIS_CATEGORY_INTERRUPT || category == ZYDIS_CATEGORY_SYSTEM;
}

// Whether all that it writes is the whole of its one plain operand, or else a new slot of the stack.
static bool has_known_writes(const struct decoded *decoded) {
    ZydisDecoder decoder;
    ZydisDecodedInstruction instruction;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
    ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    if (!ZYAN_SUCCESS(ZydisDecoderDecodeFull(&decoder, decoded->bytes, decoded->instruction.length,
                                             &instruction, operands)))
        return false;
    ZydisInstructionCategory category = instruction.meta.category;
    if (category == ZYDIS_CATEGORY_PUSH || category == ZYDIS_CATEGORY_CALL)
        return true;
    bool is_plain = decoded->memory && instruction.address_width == 64 && !instruction.avx.mask.reg &&
                    (category == ZYDIS_CATEGORY_DATAXFER || category == ZYDIS_CATEGORY_BINARY ||
                     category == ZYDIS_CATEGORY_LOGICAL || category == ZYDIS_CATEGORY_SHIFT ||
                     category == ZYDIS_CATEGORY_SETCC);
    for (const ZydisDecodedOperand *operand = operands; operand < operands + instruction.operand_count;
         operand++)
        if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY &&
            (operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE) &&
            (!is_plain || operand->visibility != ZYDIS_OPERAND_VISIBILITY_EXPLICIT ||
             (operand->actions & ZYDIS_OPERAND_ACTION_CONDWRITE) ||
             operand->mem.segment == ZYDIS_REGISTER_GS || operand->size > 8 * WIDEST_STORE))
            return false;
    return true;
}

static bool note_store(const struct decoded *decoded, const ucontext_t *context) {
    if (buffer.count == MOST_STORES)
        return false;
    struct store *store = &buffer.stores[buffer.count];
    store->size = decoded->memory->size / 8;
    store->address = decoded_address(decoded, context);
    if (decoded->memory->mem.segment == ZYDIS_REGISTER_FS)
        store->address += (uintptr_t)__builtin_thread_pointer();
    if (!read_safely(store->before, store->address, store->size))
        return false;
    buffer.count++;
    return true;
}

// As a trace counts them.
static bool is_access(const struct decoded *decoded) {
    const ZydisDecodedOperand *operand = decoded->memory;
    return operand && operand->mem.type == ZYDIS_MEMOP_TYPE_MEM && operand->mem.base != ZYDIS_REGISTER_RSP &&
           operand->mem.segment != ZYDIS_REGISTER_FS && operand->actions &&
           decoded->instruction.meta.category != ZYDIS_CATEGORY_WIDENOP;
}

// Notes what the instruction will do. False if the thread must stop before it.
static bool admit(const ucontext_t *context) {
    uintptr_t pc = (uintptr_t)MACHINE_PC(context), sp = (uintptr_t)MACHINE_SP(context);
    const struct module *module = module_at(pc);
    struct decoded decoded;
    bool has_arrived = walk.choice->value && walk.accesses > walk.choice->value;
    if (has_arrived || ++walk.instructions > MOST_STEPS || !module || module->is_system ||
        is_runtime_code(pc) || !decode(&decoded, pc) || may_drain(&decoded) || !has_known_writes(&decoded))
        return false;
    unsigned actions = decoded.memory ? decoded.memory->actions : 0;
    if ((actions & ZYDIS_OPERAND_ACTION_WRITE) && !note_store(&decoded, context))
        return false;
    walk.has_loaded |= walk.instructions > 1 && (actions & ZYDIS_OPERAND_ACTION_MASK_READ);
    walk.accesses += is_access(&decoded);
    walk.lowest_sp = sp < walk.lowest_sp ? sp : walk.lowest_sp;
    return true;
}

// Frames that have been left may now hold a signal handler's.
static void hide_stores(uintptr_t sp) {
    for (struct store *store = buffer.stores; store < buffer.stores + buffer.count; store++) {
        if (store->address >= walk.lowest_sp - RED_ZONE && store->address < sp - RED_ZONE)
            store->size = 0;
        copy_bytes(store->after, (const void *)store->address, store->size);
    }
    for (size_t i = buffer.count; i--;)
        write_before(&buffer.stores[i]);
    buffer.is_hidden = true;
    buffer.hidden_at = scheduler.now;
}

static void pause_with_stores_hidden(struct thread *self, const struct choice *choice, uintptr_t sp) {
    hide_stores(sp);
    sched_pause(self, 0);
    if (choice->other && choice->other - 1u != self->id)
        sched_promote(thread_numbered(choice->other - 1u));
    sched_reconsider(self);
    if (buffer.owner == self)
        drain();
}

// Whoever runs beside the thread sees its stores at once. A process that has registered for membarrier() can
// empty the buffer by a system call of its own making, which we would not see.
static bool can_hold(void) {
    return !buffer.owner && !runtime.tracing && !sched_outside_may_act() &&
           SYS(membarrier, MEMBARRIER_CMD_PRIVATE_EXPEDITED) != 0;
}

static void begin_walk(struct thread *self, ucontext_t *context) {
    const struct choice *choice = self->pending[LEVER_SCHEDULE];
    self->pending[LEVER_SCHEDULE] = NULL;
    if (!choice || walk.choice || !can_hold())
        return;
    uint64_t *blocked = bits_of(&context->uc_sigmask);
    walk = (__typeof__(walk)){choice, .steps = self->steps, .signals_taken = self->signals_taken,
                              .blocks_traps = *blocked & SIGNAL_BIT(SIGTRAP), .lowest_sp = UINTPTR_MAX};
    buffer.count = 0;
    if (!admit(context) || !buffer.count) {
        walk.choice = NULL;
        return;
    }
    play_applied(choice, 0);
    buffer.owner = self;
    *blocked &= ~SIGNAL_BIT(SIGTRAP);
    MACHINE_REGISTER(context, REG_EFL) |= TRAP_FLAG;
}
REGISTER(after_breakpoint, begin_walk);

// A breakpoint's instruction was admitted at its own address, and runs from a copy.
static bool is_in_detour(const ucontext_t *context) {
    ucontext_t moved = {.uc_mcontext = context->uc_mcontext};
    RUN_HOOKS(restore_pc, &moved);
    return MACHINE_PC(&moved) != MACHINE_PC(context);
}

static bool on_step(int number, const siginfo_t *info, ucontext_t *context) {
    struct thread *self = this_thread;
    if (number != SIGTRAP || info->si_code != TRAP_TRACE || !walk.choice)
        return false;
    int saved_errno = errno;
    runtime_enter(self);
    scheduler.progress++;
    if (buffer.owner == self && (self->steps != walk.steps || self->signals_taken != walk.signals_taken))
        drain();
    if (!is_in_detour(context) && (buffer.owner != self || !admit(context))) {
        const struct choice *choice = walk.choice;
        walk.choice = NULL;
        MACHINE_REGISTER(context, REG_EFL) &= ~(greg_t)TRAP_FLAG;
        *bits_of(&context->uc_sigmask) |= walk.blocks_traps ? SIGNAL_BIT(SIGTRAP) : 0;
        if (buffer.owner == self && walk.has_loaded)
            pause_with_stores_hidden(self, choice, (uintptr_t)MACHINE_SP(context));
        else if (buffer.owner == self)
            drain();
    }
    // Blocked until this handler returns, so that the target's handler sees the target's own registers.
    uint64_t pending = self->deferred_signals;
    if (pending)
        SYS(rt_sigprocmask, SIG_BLOCK, &pending, NULL, sizeof pending);
    runtime_leave(self);
    errno = saved_errno;
    return true;
}
REGISTER(handle_trap, on_step);
