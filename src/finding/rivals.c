#include "finding/rivals.h"

#include "finding/anchors.h"
#include "finding/run_stacks.h"
#include "finding/story_frame.h"
#include "util/counter.h"
#include "util/text.h"

bool conflict_is_unlocked(const struct conflict *conflict) {
    unsigned either = conflict->flags | conflict->other_flags;
    return !(either & (ACCESS_LOCKED | ACCESS_GUARDED | ACCESS_BOOKKEEPING | ACCESS_CHECKS | ACCESS_VAGUE)) &&
           !(conflict->flags & conflict->other_flags & ACCESS_ATOMIC);
}

static uint64_t key_of(struct module_pc pc) {
    return (uint64_t)pc.module << 32 | pc.offset;
}

// CPython touches every object with the same few instructions, which would link all races.
static bool links(const struct channel *channel, const struct conflict *conflict) {
    uint32_t interpreter = channel->abilities.interpreter_module;
    return conflict_is_unlocked(conflict) && conflict->first.pc.module != interpreter &&
           conflict->second.pc.module != interpreter;
}

static void add_function(struct stack *rivals, const struct channel *channel, struct symbols *symbols,
                         struct module_pc pc) {
    const struct raw_module *module = channel_module(channel, pc.module);
    struct stack inlined = {0};
    if (module)
        symbols_resolve(symbols, module->path, pc.offset, &inlined);
    const struct frame *own = story_extension_frame(&inlined);
    if (own && own->function) {
        struct stack copy = stack_copy(&(struct stack){(struct frame *)own, 1});
        VEC_PUSH(rivals, copy.items[0]);
        VEC_FREE(&copy);
    }
    stack_free(&inlined);
}

void rivals_add(struct stack *rivals, const struct channel *channel, struct symbols *symbols,
                const struct conflict *conflict) {
    VEC(struct module_pc) linked = {0};
    struct counter seen = {0};
    if (links(channel, conflict)) {
        VEC_PUSH(&linked, conflict->first.pc);
        counter_add(&seen, key_of(conflict->first.pc));
    }
    for (size_t done = 0; done < linked.count; done++) {
        struct module_pc pc = linked.items[done];
        add_function(rivals, channel, symbols, pc);
        for (uint32_t i = 0; i < channel_conflict_count(channel); i++) {
            const struct conflict *each = &channel->conflicts[i];
            bool is_first = pc_equals(each->first.pc, pc);
            struct module_pc other = is_first ? each->second.pc : each->first.pc;
            if ((is_first || pc_equals(each->second.pc, pc)) && links(channel, each) &&
                !counter_add(&seen, key_of(other)))
                VEC_PUSH(&linked, other);
        }
    }
    counter_free(&seen);
    VEC_FREE(&linked);
}
