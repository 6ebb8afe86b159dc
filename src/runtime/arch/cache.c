// The code cache: translates each basic block when it is first reached, and links the blocks to each other.
// The loader and the runtime are translated too, without logging, so that control never has to be won back.
#include "runtime/arch/cache.h"

#include "runtime/arch/breakpoints.h"
#include "runtime/arch/log.h"
#include "runtime/arch/probes.h"
#include "runtime/arch/translator.h"
#include "runtime/base/modules.h"
#include "runtime/record/events.h"

#include <dlfcn.h>
#include <gnu/libc-version.h>

enum {
    LONGEST_BLOCK = 64,
    BLOCK_ROOM = 2 * LONGEST_BLOCK * MACHINE_LONGEST_RELOCATION,
    FIRST_BLOCKS = 1 << 16
};

static const struct {
    const char *name;
    enum gate_reason reason;
} known_calls[] = {{"memcpy", GATE_COPY},    {"memmove", GATE_COPY},    {"memset", GATE_FILL},
                   {"memcmp", GATE_COMPARE}, {"bcmp", GATE_COMPARE},    {"munmap", GATE_UNMAP},
                   {"read", GATE_INPUT},     {"pread64", GATE_INPUT},   {"recv", GATE_INPUT},
                   {"write", GATE_OUTPUT},   {"pwrite64", GATE_OUTPUT}, {"send", GATE_OUTPUT},
                   {"_exit", GATE_EXIT}};

struct block {
    uintptr_t pc;
    uint8_t *code;
};

static struct {
    atomic_int lock;
    struct emitter out;
    uint8_t *end;
    struct block *blocks;
    size_t block_count, block_capacity, instruction_count;
    const struct module *module; // of the latest block
    const struct module *libc;
    struct call {
        uintptr_t pc;
        enum gate_reason reason;
    } calls[LENGTH_OF(known_calls) + 2];
} cache;

static struct block *block_slot(uintptr_t pc) {
    size_t at = hash_word(pc) & (cache.block_capacity - 1);
    while (cache.blocks[at].pc && cache.blocks[at].pc != pc)
        at = (at + 1) & (cache.block_capacity - 1);
    return &cache.blocks[at];
}

const uint8_t *cache_block_at(uintptr_t pc) {
    return block_slot(pc)->code;
}

bool cache_is_in_libc(void) {
    return cache.module == cache.libc;
}

static uint8_t relevance_of(uintptr_t pc) {
    return (cache.module->in_focus ? ACCESS_FOCUS : 0) | (aims_at(cache.module, pc) ? ACCESS_AIMED : 0);
}

uint32_t cache_number_instruction(uintptr_t pc, struct traced_instruction facts) {
    // Overlapping blocks translate an instruction twice, and its visits must count as one series.
    struct block *known = block_slot(~pc);
    if (!known->pc) {
        facts.pc = (struct module_pc){cache.module->id, (uint32_t)(pc - cache.module->bias)};
        facts.flags |= relevance_of(pc);
        facts.in_libc = cache_is_in_libc();
        traced_instructions[++cache.instruction_count] = facts;
        *known = (struct block){~pc, (uint8_t *)cache.instruction_count};
        cache.block_count++;
    }
    return (uint32_t)(uintptr_t)known->code;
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
    uint8_t *code = translator_begin_block(out);
    if (pc == (uintptr_t)cache_leave) {
        translator_add_native_return(out);
        return code;
    }
    if (pc == (uintptr_t)log_end_stretch || pc == (uintptr_t)cache_enter) {
        if (pc != (uintptr_t)cache_enter)
            translator_add_gate(out, GATE_END_STRETCH);
        translator_add_return(out);
        return code;
    }
    bool logs = runtime.channel->request.mode == MODE_TRACE_CONFLICTS,
         is_target = !cache.module->is_system && !cache.module->is_runtime;
    for (size_t i = 0; logs && i < LENGTH_OF(cache.calls); i++)
        if (cache.calls[i].pc == pc && (!i || cache.calls[i - 1].pc != pc))
            translator_add_gate(out, cache.calls[i].reason);
    for (int count = 0; count < LONGEST_BLOCK; count++) {
        if (breakpoint_copy(pc, out->at))
            emit_bytes(out, &(code_unit){MACHINE_TRAP}, sizeof(code_unit));
        struct translation added =
            translator_add_instruction(out, pc, logs && (is_target || cache_is_in_libc()));
        if (!added.length) {
            count_loss(LIMIT_UNDECODED, !count);
            if (!count)
                return NULL;
            break;
        }
        if (is_target && runtime.channel->request.trace.is_of_calls)
            RUN_HOOKS(on_call_instruction, cache.module, pc, added.length);
        else if (!logs && is_target && runtime.tracing)
            list_instruction(pc);
        if (added.ends_block)
            return code;
        pc += added.length;
    }
    out->leave_to(out, pc);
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
    return cache.out.at + BLOCK_ROOM <= cache.end && probes_have_room(LONGEST_BLOCK) &&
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
    uint8_t *start = cache.out.at, *code = translate(pc);
    if (code) {
        machine_flush_code(start, (size_t)(cache.out.at - start));
        *block_slot(pc) = (struct block){pc, code};
        cache.block_count++;
    }
    return code;
}

const uint8_t *cache_on_branch(void *from, uintptr_t target, cache_linker *link) {
    struct thread *self = this_thread;
    int saved_errno = errno;
    if (self)
        self->inside++;
    spin_lock(&cache.lock);
    const uint8_t *code = code_for(target);
    if (code)
        link(from, target, code);
    spin_unlock(&cache.lock);
    if (self)
        self->inside--;
    errno = saved_errno;
    return code;
}

static void note_ranges(struct thread *self, enum gate_reason reason, uintptr_t first, uintptr_t second,
                        uintptr_t third) {
    size_t size = reason >= GATE_FREE ? second : third;
    if (reason != GATE_FRESH && reason != GATE_INPUT && reason != GATE_OUTPUT)
        trace_add_range(self, first, size, reason != GATE_COMPARE);
    if (reason == GATE_FRESH || reason == GATE_UNMAP)
        trace_forget(self, first, size);
    if (reason == GATE_COPY || reason == GATE_COMPARE || reason == GATE_INPUT || reason == GATE_OUTPUT)
        trace_add_range(self, second, size, reason == GATE_INPUT);
}

void cache_on_call(enum gate_reason reason, uintptr_t first, uintptr_t second, uintptr_t third) {
    struct thread *self = this_thread;
    int saved_errno = errno;
    bool is_target = self && !self->inside && self->traced && self == scheduler.running && runtime.tracing;
    if (self)
        self->inside++;
    if (reason == GATE_DRAIN) {
        log_drain();
    } else if (reason == GATE_END_STRETCH) {
        log_end_stretch();
    } else if (is_target && reason == GATE_EXIT) {
        log_end_stretch();
        trace_finish();
    } else if (is_target) {
        log_drain();
        note_ranges(self, reason, first, second, third);
    }
    if (self)
        self->inside--;
    errno = saved_errno;
}

bool cache_start(void) {
    if (!(cache.end = translator_start(&cache.out)) || !grow_blocks() || !probes_start(cache.out.at) ||
        !(traced_instructions = reserve_pages(MAX_TRACED_INSTRUCTIONS * sizeof *traced_instructions)))
        return false;
    size_t count = 0;
    for (; count < LENGTH_OF(known_calls); count++)
        cache.calls[count] =
            (struct call){(uintptr_t)dlsym(RTLD_DEFAULT, known_calls[count].name), known_calls[count].reason};
    cache.calls[count++] = (struct call){(uintptr_t)trace_note_write, GATE_FREE};
    cache.calls[count] = (struct call){(uintptr_t)trace_note_fresh, GATE_FRESH};
    cache.libc = module_at((uintptr_t)gnu_get_libc_version());
    return true;
}
