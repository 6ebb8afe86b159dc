// Fills in the channel's anchor log (model/anchor.h), and plays the choices that wait for an anchor. All of
// it does nothing unless the run explains itself.
#pragma once

#include "runtime/sched/sched.h"

// The calling thread's innermost Python line. The function is borrowed until the next call.
struct python_line {
    const struct python_function *function; // NULL outside Python code
    int32_t line;
};
DECLARE_HOOK(find_python_line, void, (struct python_line * found));

// At each point that counts as a step, before the step's own choices are played.
void anchors_visit(struct thread *self, enum point_kind kind, uintptr_t caller);
// The choice acts at its instruction, on the nth visit since the thread's last point.
void anchors_note_instruction(const struct thread *self, const struct choice *choice, uint32_t nth);
