// The loaded binaries. They are read from the loader's list without its lock, which a stopped thread may
// hold.
#pragma once

#include "runtime/base/base.h"

#include <link.h>

struct module {
    uintptr_t start, end, bias;
    const ElfW(Phdr) * segments; // They go when the binary is unloaded.
    size_t segment_count;
    uint32_t id;
    // Threads are never stopped inside either of these. The system is libc, the loader and the sanitizers.
    bool is_runtime, is_system;
    bool in_focus, is_third_party;
    const char *path;
};

// A binary is seen for the first time. The hook may set `in_focus` and `is_third_party`.
DECLARE_HOOK(on_module, void, (struct module * module));

bool module_holds(const struct module *module, uintptr_t address);
// The loaded segment that holds the address, if it has these PF_ flags; otherwise its end is 0. Tools that
// rewrite a binary, such as BOLT and patchelf, add segments, so a segment's position says nothing of its
// kind.
struct segment {
    uintptr_t start, end;
} module_segment_at(const struct module *module, uintptr_t address, unsigned flags);
// Results stay valid, though the binary may be unloaded. NULL for an address in no binary.
const struct module *module_at(uintptr_t address);
const struct module *module_named(uint32_t id);
// Looks again for binaries that were loaded or unloaded. True if there was any.
bool modules_refresh(void);
// Whether the code is libc's or the loader's. Cheap enough for every allocation.
bool is_libc_code(uintptr_t address);
bool is_runtime_code(uintptr_t address);
bool is_interpreter_module(const struct module *module);
bool modules_have_focus(void);
// Lists the binaries in the run's result.
void modules_publish(void);
