// What translation needs to know of breakpoints.
#pragma once

#include "runtime/base/base.h"

// The program's own code at `pc`.
code_unit breakpoint_original(uintptr_t pc);
// If `pc` has a breakpoint, remembers that a trap at `copy` stands for it, and returns true.
bool breakpoint_copy(uintptr_t pc, uint8_t *copy);
