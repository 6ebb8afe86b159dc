// Which functions of the code under test ran, and which ran while another thread was in that code too. This
// is a lower bound: a function is seen at its scheduling points, where a thread is stopped inside it, and in
// traces.
#include "runtime/base/modules.h"
#include "runtime/base/unwind.h"
#include "runtime/oracles/oracle.h"
#include "runtime/record/play.h"
#include "runtime/trace/trace.h"

#include <unwind.h>

enum { DEEPEST = 48, REMEMBERED_PLACES = 256 };

static struct {
    uint32_t stopped_count; // of the threads that are stopped inside the code under test
    struct focus_stack stopped_in[MAX_COUNTED_THREADS];
    struct {
        struct module_pc pc;
        uint16_t function;
    } places[REMEMBERED_PLACES];
} focus;

static bool is_installed(const char *path) {
    return text_find(path, "/lib-dynload/") || text_find(path, "/lib/lib") || text_has_prefix(path, "/lib") ||
           text_has_prefix(path, "/usr/lib");
}

// With no focus, it is all but the libraries of the system and the interpreter.
static bool is_under_test(const struct module *module) {
    if (!module || modules_have_focus())
        return module && module->in_focus;
    return !module->is_system && !module->is_runtime && !is_interpreter_module(module) &&
           (module->is_third_party || !is_installed(module->path));
}

// Its number in the channel's list, from 1, or 0 if the list is full.
static uint16_t list(struct module_pc start) {
    struct channel *channel = runtime.channel;
    uint32_t count = channel_focus_function_count(channel), at = 0;
    while (at < count && !pc_equals(channel->focus_functions[at].start, start))
        at++;
    count_loss(LIMIT_FOCUS_FUNCTIONS, at == MAX_FOCUS_FUNCTIONS);
    if (at == MAX_FOCUS_FUNCTIONS)
        return 0;
    if (at == count) {
        channel->focus_functions[at] = (struct focus_function){start, FOCUS_RAN};
        channel->focus_function_count = count + 1;
    }
    return (uint16_t)(at + 1);
}

// Lists the function around the instruction. 0 outside the code under test.
static uint16_t function_at(struct module_pc pc) {
    __auto_type place = &focus.places[hash_pair(pc.module, pc.offset) % REMEMBERED_PLACES];
    if (!pc_equals(place->pc, pc)) {
        const struct module *module = module_named(pc.module);
        uintptr_t start =
            is_under_test(module)
                ? (uintptr_t)_Unwind_FindEnclosingFunction((void *)(module->bias + pc.offset + 1))
                : 0;
        if (start && machine_is_import_table((const uint8_t *)start))
            start = 0;
        place->pc = pc;
        place->function = start ? list((struct module_pc){pc.module, (uint32_t)(start - module->bias)}) : 0;
    }
    return place->function;
}

static void mark_at_once(const struct focus_stack *stack) {
    for (size_t i = 0; i < LENGTH_OF(stack->functions) && stack->functions[i]; i++)
        runtime.channel->focus_functions[(stack->functions[i] - 1) % MAX_FOCUS_FUNCTIONS].flags |=
            FOCUS_AT_ONCE;
}

static void note_running(const struct focus_stack *running) {
    if (!focus.stopped_count || !running->functions[0])
        return;
    mark_at_once(running);
    EACH_THREAD (thread)
        if (thread->id < MAX_COUNTED_THREADS)
            mark_at_once(&focus.stopped_in[thread->id]);
}

// Unwinding is slow, so it is done once for each site in a whole campaign.
static struct focus_stack at_point(const struct thread *self) {
    if (!self->last_event ||
        !(self->last_event->flags & (modules_have_focus() ? EVENT_FOCUS : EVENT_EXTENSION)))
        return (struct focus_stack){0};
    struct focus_stack *cached = &runtime.channel->focus_stacks[self->site % FOCUS_STACK_CACHE_SIZE];
    if (cached->site == self->site)
        return *cached;
    struct focus_stack found = {.site = self->site};
    uint64_t frames[DEEPEST];
    uint32_t depth, count = unwind_native(frames, DEEPEST, DEEPEST, NULL, &depth);
    for (uint32_t i = 0, kept = 0; i < count && kept < LENGTH_OF(found.functions); i++) {
        uintptr_t address = frames[i] & ~FRAME_INTERRUPTED;
        const struct module *module = module_at(address);
        if (is_under_test(module))
            found.functions[kept] =
                function_at((struct module_pc){module->id, (uint32_t)(address - module->bias)});
        kept += found.functions[kept] != 0;
    }
    return *cached = found;
}

// The function in which the latest choice has just stopped the thread, or 0.
static uint16_t at_instruction(const struct thread *self) {
    const struct result *result = runtime.result;
    if (!result->applied_count || result->applied_count > MAX_CHOICES)
        return 0;
    const struct applied *latest = &runtime.channel->applied[result->applied_count - 1];
    const struct choice *choice = &play_tape()->choices[latest->index % MAX_CHOICES];
    return choice->pc.module && choice->thread == self->id && latest->event_count == result->event_count
               ? function_at(choice->pc)
               : 0;
}

static bool is_followed(const struct thread *self) {
    return !IS_HOSTED && runtime.running && self && self == this_thread && self->id < MAX_COUNTED_THREADS;
}

static void note_stop(const struct thread *from, enum stretch_end end) {
    if (!is_followed(from) || end == STRETCH_EXIT || focus.stopped_in[from->id].functions[0])
        return;
    struct focus_stack inside = {.functions = {at_instruction(from)}};
    if (!inside.functions[0])
        inside = at_point(from);
    if (!inside.functions[0])
        return;
    note_running(&inside);
    focus.stopped_in[from->id] = inside;
    focus.stopped_count++;
}
REGISTER(on_switch_out, note_stop);

static void note_resumption(void) {
    const struct thread *self = this_thread;
    if (focus.stopped_count && is_followed(self) && focus.stopped_in[self->id].functions[0]) {
        focus.stopped_in[self->id] = (struct focus_stack){0};
        focus.stopped_count--;
    }
}
REGISTER(on_switch_in, note_resumption);

static void note_point(struct thread *self) {
    if (focus.stopped_count && is_followed(self)) {
        struct focus_stack running = at_point(self);
        note_running(&running);
    }
}
REGISTER(on_point_passed, note_point);

static bool note_access(const struct thread *self, const struct traced_instruction *instruction,
                        uintptr_t address, unsigned *flags) {
    (void)self, (void)address, (void)flags;
    if (focus.stopped_count && instruction->pc.module != runtime.channel->abilities.interpreter_module)
        note_running(&(struct focus_stack){.functions = {function_at(instruction->pc)}});
    return true;
}
REGISTER(filter_access, note_access);

static void list_traced_functions(void) {
    const struct channel *channel = runtime.channel;
    uint32_t interpreter = channel->abilities.interpreter_module;
    for (uint32_t i = 0; i < runtime.result->instruction_count && i < MAX_INSTRUCTIONS; i++)
        if (channel->instructions[i].pc.module != interpreter || modules_have_focus())
            function_at(channel->instructions[i].pc);
    for (size_t i = 1; traced_instructions && i < MAX_TRACED_INSTRUCTIONS && traced_instructions[i].pc.module;
         i++)
        if (traced_instructions[i].pc.module != interpreter || modules_have_focus())
            function_at(traced_instructions[i].pc);
}
REGISTER(check_at_end, list_traced_functions);
