#include "finding/story_frame.h"

#include "util/files.h"
#include "util/scan.h"
#include "util/text.h"

#include <string.h>

// The code of the GIL and of Python's locks tells a reader nothing: the Python line says where the thread
// was.
static bool is_locking(const struct frame *frame) {
    static const char *const names[] = {
        "PyEval_SaveThread",     "PyEval_RestoreThread",  "_Py_HandlePending", "eval_frame_handle_pending",
        "_PyThreadState_Detach", "_PyThreadState_Attach", "detach_thread"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (text_equals(frame->function, names[i]))
            return true;
    return text_ends_with(frame->file, "ceval_gil.c") || text_ends_with(frame->function, "_gil") ||
           text_starts_with(frame->function, "PyThread_") || text_starts_with(frame->function, "_Py_qsbr_");
}

bool story_is_locking(const struct stack *stack) {
    const struct frame *innermost;
    return stack_telling_frames(stack, &innermost, 1) && is_locking(innermost);
}

// A small function from a header, or a linker's stub, says less than its caller.
static bool defers_to(const struct frame *frame, const struct frame *caller) {
    return (frame->inlined && text_ends_with(frame->file, ".h")) ||
           (!frame->function && caller->file && text_equals(frame->module, caller->module));
}

const struct frame *story_frame(const struct stack *stack) {
    const struct frame *candidates[6], *chosen = NULL;
    for (size_t count = stack_telling_frames(stack, candidates, COUNT_OF(candidates)); count--;)
        if (!is_locking(candidates[count]) && (!chosen || !defers_to(candidates[count], chosen)))
            chosen = candidates[count];
    return chosen;
}

static bool is_worth_naming(const struct frame *frame) {
    return frame->function && frame_matters(frame) && !frame_is_call_machinery(frame) && !is_locking(frame);
}

static const char *interpreter_of(const struct stack *stack) {
    VEC_EACH (frame, stack)
        if (frame_runs_python(frame))
            return frame->module;
    return NULL;
}

// The function that called the library which `own` is in.
static const struct frame *extension_around(const struct stack *stack, const struct frame *own,
                                            const char *interpreter) {
    for (const struct frame *frame = own;
         frame < stack->items + stack->count && !text_equals(frame->module, interpreter); frame++)
        if (is_worth_naming(frame) && !text_equals(frame->module, own->module))
            return frame;
    return NULL;
}

// An extension's innermost function, or else what the nearest Python code called.
const struct frame *story_operation(const struct stack *stack) {
    const char *interpreter = interpreter_of(stack);
    const struct frame *own = story_frame(stack), *outermost = NULL, *called = NULL;
    if (!interpreter)
        return NULL;
    if (own && !text_equals(own->module, interpreter))
        return extension_around(stack, own, interpreter);
    VEC_EACH (frame, stack) {
        if (frame_runs_python(frame) && !called)
            called = outermost;
        if (!is_worth_naming(frame))
            continue;
        if (!text_equals(frame->module, interpreter))
            return frame;
        outermost = frame;
    }
    return called == own ? NULL : called;
}

bool frame_is_cpython(const struct frame *frame) {
    const char *name = frame->module ? path_name(frame->module) : NULL;
    return text_starts_with(name, "python") || text_starts_with(name, "libpython") ||
           (name && strstr(frame->module, "/lib-dynload/"));
}

static bool is_waiting(const struct frame *frame) {
    return name_in(frame->function,
                   "PyThread_acquire_lock* _PySemaphore_* _PyParkingLot_* PyEvent_Wait* _PyMutex_*");
}

// Even the interpreter's loop may have no name, so a few nameless callers have to be enough.
bool story_is_nameless_python_wait(const struct stack *stack) {
    enum { ENOUGH_CALLERS = 3 };
    bool waits = false;
    int callers = 0;
    VEC_EACH (frame, stack) {
        if (frame_runs_python(frame) || callers == ENOUGH_CALLERS)
            break;
        if (!frame_matters(frame) || frame_is_call_machinery(frame))
            continue;
        if (!frame_is_cpython(frame) || (frame->function && !is_waiting(frame)))
            return false;
        waits |= is_waiting(frame);
        callers = waits && !frame->function ? callers + 1 : 0;
    }
    return callers;
}

const struct frame *story_called_frame(const struct stack *stack) {
    const struct frame *called = NULL;
    VEC_EACH (frame, stack) {
        if (frame_runs_python(frame))
            break;
        called = is_worth_naming(frame) ? frame : called;
    }
    return called;
}

// Python's headers are compiled into every extension.
static bool is_extension_code(const struct frame *frame) {
    return frame->module && !frame_is_cpython(frame) && frame_matters(frame) &&
           !frame_is_call_machinery(frame) && !(frame->file && strstr(frame->file, "/include/python"));
}

const struct frame *story_extension_frame(const struct stack *stack) {
    const struct frame *entry = NULL;
    VEC_EACH (frame, stack) {
        if (frame_runs_python(frame))
            break;
        entry = is_extension_code(frame) ? frame : entry;
    }
    for (const struct frame *frame = stack->items; entry && frame < entry; frame++)
        if (is_extension_code(frame) && text_equals(frame->module, entry->module) &&
            !defers_to(frame, frame + 1))
            return frame;
    return entry;
}

const struct frame *story_own_frame(const struct thread_stacks *at) {
    const struct frame *own = story_extension_frame(&at->native);
    return own ? own : at->python.count ? at->python.items : story_frame(&at->native);
}
