// What a trace needs to know of the interpreter's own accesses.
#include "runtime/python/gil.h"
#include "runtime/trace/trace.h"

static bool filter(const struct thread *self, const struct traced_instruction *instruction, uintptr_t address,
                   unsigned *flags) {
    bool is_interpreter = instruction->pc.module == runtime.channel->abilities.interpreter_module;
    // Its two-byte accesses are nearly all to bytecode, which threads specialize and hand on.
    *flags |= is_interpreter && instruction->size == 2 ? ACCESS_BOOKKEEPING : 0;
    // Its allocators only hand memory from thread to thread. Freeing is logged as a range.
    return !(is_interpreter && self->allocating) && !gil_keeps(address);
}
REGISTER(filter_access, filter);
