#include "runtime/record/call_path.h"

#include "runtime/base/modules.h"
#include "runtime/base/unwind.h"

enum {
    FOCUS_FRAMES = 2,  // the call and its caller; with more, each depth of a recursion would be a new path
    NAMED_VISITS = 32, // to one site; a loop's later rounds seldom take another path
};

static uint8_t visits[1 << 16];

static bool is_wanted(const struct thread *self) {
    const struct request *request = &runtime.channel->request;
    if (!request->selection[0])
        return false;
    if (!request->is_empty_tape)
        return self->steps == self->next_choice_step;
    uint8_t *count = &visits[self->site % sizeof visits];
    if (*count == NAMED_VISITS)
        return false;
    ++*count;
    return true;
}

uint32_t call_path_here(const struct thread *self) {
    if (!is_wanted(self))
        return 0;
    uint64_t frames[24], hash = 0, path = 0;
    uint32_t depth, count = unwind_native(frames, LENGTH_OF(frames), LENGTH_OF(frames), NULL, &depth);
    for (uint32_t i = 0, in_focus = 0; i < count && in_focus < FOCUS_FRAMES; i++) {
        uintptr_t address = frames[i] & ~FRAME_INTERRUPTED;
        const struct module *module = module_at(address);
        if (!module || module->is_runtime)
            continue;
        hash = hash_pair(hash, hash_pair(module->id, address - module->bias));
        if (module->in_focus) {
            path = hash;
            in_focus++;
        }
    }
    return (uint32_t)path;
}
