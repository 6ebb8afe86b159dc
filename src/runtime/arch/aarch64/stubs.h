// Two kinds of tiny function stand between a caller and what it does: the linker's stubs for imported
// functions, and the compiler's outline atomics, such as __aarch64_cas8_acq_rel. All callers share one, and a
// stub cannot be unwound. So a trace logs the call, and nothing inside.
#pragma once

#include "runtime/arch/aarch64/decode.h"

// Whether the instruction at `pc` is a call or a tail call that is logged. `operand` has a size if it calls
// an outline atomic, and none if it may call into another binary.
bool stub_is_called(uintptr_t pc, struct memory_operand *operand);
bool stub_holds(uintptr_t pc);
