// What the code cache needs to know of breakpoints.
#pragma once

#include "runtime/base/base.h"

// The program's own byte at `pc`.
uint8_t breakpoint_original_byte(uintptr_t pc);
// If `pc` has a breakpoint, remembers that a trap at `copy` stands for it, and returns true.
bool breakpoint_copy(uintptr_t pc, uint8_t *copy);
