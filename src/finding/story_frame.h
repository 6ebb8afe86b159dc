// Which of a stack's frames to name in a story.
#pragma once

#include "symbols/stack.h"

// The innermost frame that a reader would recognize, or NULL.
const struct frame *story_frame(const struct stack *stack);
// The native operation that was left half done, if that frame does not already say it; or NULL.
const struct frame *story_operation(const struct stack *stack);
