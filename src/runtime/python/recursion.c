// Tells whether the interpreter was counting the recursion that overflowed a stack, and so would have ended
// it.
#include "runtime/python/frames.h"
#include "runtime/record/failure.h"

enum { STATE_WORDS = 56, DEPTH_WORD_BEFORE_3_9 = 8, REPEATS = 3, TRASHCAN_DEPTH = 50, SLACK = 3 };

static struct {
    int32_t idle[STATE_WORDS]; // a thread state outside any recursion
    size_t counter;            // the word that Py_EnterRecursiveCall() changes, or 0
} state;

void recursion_learn(void) {
    if (!py.has_known_layouts)
        return;
    copy_bytes(state.idle, py.main_state, sizeof state.idle);
    if (!py.Py_EnterRecursiveCall) {
        state.counter = DEPTH_WORD_BEFORE_3_9;
    } else if (py.Py_EnterRecursiveCall("") == 0) {
        for (size_t i = 0; i < STATE_WORDS; i++) // From 3.14 there is none: it looks at the stack pointer.
            state.counter = FIELD(int32_t, py.main_state, 4 * i) != state.idle[i] ? i : state.counter;
        py.Py_LeaveRecursiveCall();
    }
}

static long counted_calls(const int32_t *now) {
    long moved = (long)now[state.counter] - state.idle[state.counter];
    if (py.version == 0x030B) // It counts down from a limit, which follows it and may have been changed.
        moved -= (long)now[state.counter + 1] - state.idle[state.counter + 1];
    moved = moved < 0 ? -moved : moved;
    return py.version <= 0x030B ? moved - frames_depth() : moved;
}

// From 3.13 the trashcan has no count of its own.
static bool is_in_trashcan(const int32_t *now, long levels) {
    for (size_t i = 0; py.version < 0x030D && i < STATE_WORDS; i++)
        if (!state.idle[i] && now[i] <= TRASHCAN_DEPTH && now[i] >= levels - SLACK &&
            now[i] <= levels + SLACK)
            return true;
    return false;
}

static bool is_bounded(const struct raw_stack *stack) {
    uint32_t rarest = 0; // how often the rarest frame of the cycle is among those kept
    for (uint32_t i = 0; i < stack->native_count; i++) {
        uint32_t seen = 0;
        for (uint32_t k = 0; k < stack->native_count; k++)
            seen += stack->native[k] == stack->native[i];
        if (seen < REPEATS || i > stack->native_count / 2) // The outer frames may be those that led to it.
            continue;
        if (python_evaluates_at(stack->native[i] & ~FRAME_INTERRUPTED))
            return true;
        rarest = !rarest || seen < rarest ? seen : rarest;
    }
    int32_t now[STATE_WORDS];
    if (!rarest || !state.counter ||
        !read_safely(now, (uintptr_t)py.PyGILState_GetThisThreadState(), sizeof now))
        return false;
    long levels = (long)rarest * stack->depth / stack->native_count;
    return 2 * counted_calls(now) >= levels || is_in_trashcan(now, levels);
}

static void see_if_bounded(const struct raw_stack *own) {
    if (own && py.main_state && runtime.result->kind == KIND_STACK_OVERFLOW)
        runtime.result->bounded_recursion = is_bounded(own);
}
REGISTER(on_failure, see_if_bounded);
