// What a trace shows by its shape when no line says it.
#pragma once

#include "triage/crash/report.h"

// Whether the thread is on its way to abort, or in a handler for a fatal signal.
bool stack_is_failing(const struct stack *stack);
bool stack_is_waiting(const struct stack *stack);
// Whether it waits for a lock or for a thread to end, as no idle thread does.
bool stack_waits_for_lock(const struct stack *stack);
// Whether it waits for another thread at all, and not for input, a child or a timer.
bool stack_waits_for_thread(const struct stack *stack);
// The signal frame has no symbol of its own: it shows as a bare offset in libc, or under a neighbour's name.
bool frame_could_be_signal(const struct frame *frame);
// Whether `start` is the top of `stack`, or all of it. Its last name may be cut short.
bool stack_starts_with(const struct stack *stack, const struct stack *start);
// In a trace that a process printed of itself, marks the handler that did so and the signal frame under it.
void mark_reporter_frames(struct stack *stack);
// In any trace, marks a known handler or logger on top, with all that it called.
void mark_known_reporters(struct stack *stack);
// Abseil's unwinder, and glog's with frame pointers, start at the caller of the function that crashed. This
// puts that function under the handler's frames and the nameless signal frame, and takes over what it owns.
// It is NULL when the handler did not know it.
void insert_faulting_frame(struct stack *stack, struct frame *faulting);

// What the threads of a report were doing.
enum waiting { SOME_THREAD_RUNS, ALL_THREADS_IDLE, THREADS_WAIT_FOR_THREADS };
// Sets the kind when there is none, to KIND_UNKNOWN at worst, and makes a bare signal exact when the frames
// can.
void infer_kind(struct crash_report *report, enum waiting waiting);
