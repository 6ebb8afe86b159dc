// What the layers above need of this one: stopping a thread at any instruction of a stock binary. It takes
// part only through hooks. A build without it still schedules threads at every call that the runtime wraps.
//
//     breakpoints.c   stops a thread at an instruction
//     cache.c         runs a trace from translated code; it uses probes.c and log.c
//     translator.h    what these need of a processor, which each folder here gives for one
#pragma once

#include "runtime/sched/sched.h"

// From the handler of a fatal signal. Returns true if the trap was the runtime's own, and is dealt with.
DECLARE_HOOK(handle_trap, bool, (int number, const siginfo_t *info, ucontext_t *context));
// If the context is in the runtime's copy of an instruction, moves it to the original.
DECLARE_HOOK(restore_pc, void, (ucontext_t * context));
// Inside the runtime: the thread has visited a breakpoint, and will run its instruction with this context.
DECLARE_HOOK(after_breakpoint, void, (struct thread * self, ucontext_t *context));
// The kernel has made every thread's stores visible.
DECLARE_HOOK(on_barrier_for_all, void, (void));
