#include "runtime/base/unwind.h"

#include "runtime/base/jump.h"
#include "runtime/base/modules.h"

#include <unwind.h>

static THREAD_LOCAL void **escape;

// Inlined, the compiler would assume that after an escape the work had changed nothing.
__attribute__((noinline)) bool guarded(void (*work)(void *), void *argument) {
    jump_buffer place;
    void **outer = escape;
    bool finished = false;
    if (!jump_mark(place)) {
        escape = place;
        work(argument);
        finished = true;
    }
    escape = outer;
    return finished;
}

void guarded_escape(void) {
    if (escape)
        jump_to(escape);
}

struct walk {
    uint64_t *frames;
    uint32_t capacity, most, depth;
    uintptr_t start; // frames are skipped until this one
    bool past_runtime;
};

static _Unwind_Reason_Code visit(struct _Unwind_Context *context, void *argument) {
    struct walk *walk = argument;
    int interrupted = 0;
    uintptr_t pc = _Unwind_GetIPInfo(context, &interrupted);
    if (!pc || (walk->start && !(interrupted && pc == walk->start)))
        return _URC_NO_REASON;
    if (!walk->start && !walk->past_runtime) {
        if (is_runtime_code(pc - 1))
            return _URC_NO_REASON;
        const struct module *module = module_at(pc - 1);
        walk->past_runtime = !module || !module->is_system;
        if (interrupted) // What came before was the kernel's frame under one of our handlers.
            walk->depth = 0;
    }
    walk->past_runtime |= walk->start != 0;
    walk->start = 0;
    if (walk->depth < walk->capacity)
        walk->frames[walk->depth] = interrupted ? pc | FRAME_INTERRUPTED : pc - 1;
    return ++walk->depth < walk->most ? _URC_NO_REASON : _URC_END_OF_STACK;
}

static void walk_stack(void *walk) {
    _Unwind_Backtrace(visit, walk);
}

uint32_t unwind_native(uint64_t *frames, uint32_t capacity, uint32_t most, const ucontext_t *start,
                       uint32_t *depth) {
    struct walk walk = {.frames = frames,
                        .capacity = capacity,
                        .most = most,
                        .start = start ? (uintptr_t)MACHINE_PC(start) : 0};
    guarded(walk_stack, &walk);
    if (start && !walk.depth)
        frames[walk.depth++] = (uint64_t)MACHINE_PC(start) | FRAME_INTERRUPTED;
    *depth = walk.depth;
    return walk.depth < capacity ? walk.depth : capacity;
}

bool unwind_passes_through(uintptr_t function, const ucontext_t *start) {
    uint64_t frames[6];
    uint32_t depth, count = unwind_native(frames, LENGTH_OF(frames), LENGTH_OF(frames), start, &depth);
    for (uint32_t i = 0; i < count; i++)
        if ((uintptr_t)_Unwind_FindEnclosingFunction((void *)((frames[i] & ~FRAME_INTERRUPTED) + 1)) ==
            function)
            return true;
    return false;
}

static _Unwind_Reason_Code visit_for_signal(struct _Unwind_Context *context, void *interrupted) {
    _Unwind_GetIPInfo(context, interrupted);
    return *(int *)interrupted ? _URC_END_OF_STACK : _URC_NO_REASON;
}

static void look_for_signal(void *interrupted) {
    _Unwind_Backtrace(visit_for_signal, interrupted);
}

bool unwind_is_in_handler(void) {
    int interrupted = 0;
    guarded(look_for_signal, &interrupted);
    return interrupted;
}
