// Which thread's stack names a failure. The supervisor and the libFuzzer host must agree on it.
#pragma once

#include "model/channel.h"

// The heaviest thread says most: the one that failed, or in a hang one that keeps the GIL, or else one that
// waits for a lock and is itself waited for.
static inline int stack_weight(const struct channel *channel, const struct raw_stack *stack) {
    bool is_awaited = false;
    for (uint32_t i = 0; i < channel->result.stack_count && i < MAX_STACKS; i++) {
        const struct raw_stack *other = &channel->stacks[i];
        is_awaited |= other->role == STACK_THREAD && other != stack && other->holder == stack->thread &&
                      other->wait != WAIT_JOIN;
    }
    bool waits_for_lock = stack->holder >= 0 && stack->holder != stack->thread && stack->wait != WAIT_JOIN;
    // A pool's thread that has not run since the imports has no part in it.
    bool has_not_run =
        stack->thread && stack->thread < MAX_COUNTED_THREADS && !channel->result.thread_steps[stack->thread];
    if (has_not_run && !stack->failed && !stack->holds_gil && !is_awaited && !waits_for_lock)
        return 0;
    return 1 + 16 * stack->failed + 8 * stack->holds_gil + 4 * (is_awaited && waits_for_lock) +
           2 * waits_for_lock + (stack->thread && stack->wait != WAIT_JOIN);
}
