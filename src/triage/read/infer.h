// What a trace shows by its shape when no line says it.
#pragma once

#include "triage/triage.h"

// Whether the thread is on its way to abort, or in a handler for a fatal signal.
bool stack_is_failing(const struct stack *stack);
bool stack_is_waiting(const struct stack *stack);
// Whether `start` is the top of `stack`, or all of it. Its last name may be cut short.
bool stack_starts_with(const struct stack *stack, const struct stack *start);
// In a trace that a process printed of itself, marks the handler that did so and the signal frame under it.
void mark_reporter_frames(struct stack *stack);
// Sets the kind when there is none, to KIND_UNKNOWN at worst, and makes a bare signal exact when the frames
// can.
void infer_kind(struct crash_report *report, bool every_thread_waits);
