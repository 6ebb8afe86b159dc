// The loaded binaries. They are read from the loader's list without its lock, which a stopped thread may
// hold.
#pragma once

#include "runtime/base.h"

struct module {
    uintptr_t start, end, bias;
    uintptr_t data_start, data_end; // the writable segments
    uint32_t id;
    bool is_runtime,
        is_system; // Threads are never stopped inside either. System: libc, the loader, sanitizers.
    bool in_focus, is_third_party;
    const char *path;
};

// Results stay valid, though the binary may be unloaded. NULL for an address in no binary.
const struct module *module_at(uintptr_t address);
const struct module *module_named(uint32_t id);
// Looks again for binaries that were loaded or unloaded. True if there was any.
bool modules_refresh(void);
// Whether the code is libc's or the loader's. Cheap enough for every allocation.
bool is_libc_code(uintptr_t address);
bool is_runtime_code(uintptr_t address);
bool modules_have_focus(void);
// Lists the binaries in the run's result.
void modules_publish(void);
