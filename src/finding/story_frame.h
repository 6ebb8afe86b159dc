// Which of a stack's frames to name in a story.
#pragma once

#include "finding/finding.h"

// The innermost frame that a reader would recognize, or NULL.
const struct frame *story_frame(const struct stack *stack);
// The native operation that was left half done, if that frame does not already say it; or NULL.
const struct frame *story_operation(const struct stack *stack);
// Whether the thread was in the code of the GIL, or of one of Python's locks.
bool story_is_locking(const struct stack *stack);

bool frame_is_cpython(const struct frame *frame);
// The native function that the innermost Python code called, or NULL.
const struct frame *story_called_frame(const struct stack *stack);
// Within that call, the innermost function of the extension that was called, and not of a library or of
// CPython that it called in turn. NULL if there is none. In a native program, the program is the extension.
const struct frame *story_extension_frame(const struct stack *stack);
// That frame, or else the Python line, or else story_frame(); or NULL.
const struct frame *story_own_frame(const struct thread_stacks *at);
// Whether Python code waits here for a lock, a queue or a thread, as far as a stripped interpreter shows.
bool story_is_nameless_python_wait(const struct stack *stack);
