// Writing machine code.
#pragma once

#include "runtime/base/base.h"

struct emitter {
    uint8_t *at;
    // How the emitted code goes on to an address of the program's: a known one, and one that it has computed.
    // Each processor's relocate.h says where the computed one is.
    void (*leave_to)(struct emitter *, uintptr_t target);
    void (*leave_indirectly)(struct emitter *);
};

static inline void emit_bytes(struct emitter *out, const void *bytes, size_t size) {
    __builtin_memcpy(out->at, bytes, size);
    out->at += size;
}

static inline void emit_32(struct emitter *out, uint32_t value) {
    emit_bytes(out, &value, sizeof value);
}

// Replaces one unit of writable code that may already have run.
static inline void patch_code(void *at, code_unit unit) {
    *(volatile code_unit *)at = unit;
    machine_flush_code(at, sizeof unit);
}
