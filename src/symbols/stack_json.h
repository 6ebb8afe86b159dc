// Frames and stacks as case.json stores them (docs/cases.md).
#pragma once

#include "symbols/stack.h"

#include <jansson.h>

// Both return a new reference. What a frame does not know is left out.
json_t *frame_to_json(const struct frame *frame);
json_t *stack_to_json(const struct stack *stack);

// Sets *stack, which the caller frees with stack_free. Anything but an array gives an empty stack, and a
// member of the wrong type counts as unknown.
void stack_from_json(const json_t *frames, struct stack *stack);
