// Reading the program's own instructions, as they are under any breakpoint.
#pragma once

#include "runtime/arch/breakpoints.h"

// For an instruction that is about to run.
static inline uint32_t fetch(uintptr_t pc) {
    return breakpoint_original(pc);
}

// For an address that may be unmapped, where it is an undefined instruction. `known` is mapped.
static inline uint32_t fetch_near(uintptr_t pc, uintptr_t known) {
    enum { SMALLEST_PAGE = 4096 };
    uint32_t instruction;
    bool is_mapped = (pc ^ known) < SMALLEST_PAGE || read_safely(&instruction, pc, sizeof instruction);
    return is_mapped ? fetch(pc) : 0;
}
