// Reading stacks and other memory that may be damaged. All of it is safe in a signal handler.
#pragma once

#include "runtime/base/base.h"

// Runs `work`, and returns false if it faulted.
bool guarded(void (*work)(void *), void *argument);
// For the fault handler: does not return if the thread is inside guarded().
void guarded_escape(void);

// The caller's stack without the runtime's frames on top, or from `start` if that is a signal's context.
// Keeps `capacity` frames, counts up to `most` in *depth, and returns how many it kept.
uint32_t unwind_native(uint64_t *frames, uint32_t capacity, uint32_t most, const ucontext_t *start,
                       uint32_t *depth);
// Whether one of the first few frames of the interrupted code belongs to the function.
bool unwind_passes_through(uintptr_t function, const ucontext_t *start);
// Whether the kernel's frame of a signal is on the caller's stack.
bool unwind_is_in_handler(void);
