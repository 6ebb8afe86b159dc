// What the layers above need of a processor's own code: stopping a thread at any instruction of a stock
// binary. Each folder here serves one processor, and takes part only through hooks. A build without one still
// schedules threads at every call that the runtime wraps.
#pragma once

#include "runtime/base/base.h"

// From the handler of a fatal signal. Returns true if the trap was the runtime's own, and is dealt with.
DECLARE_HOOK(handle_trap, bool, (int number, const siginfo_t *info, ucontext_t *context));
// If the context is in the runtime's copy of an instruction, moves it to the original.
DECLARE_HOOK(restore_pc, void, (ucontext_t * context));
