// Many checks for signals may lie between two scheduling points. The interpreter runs pending calls at the
// very same places, so a pending call that adds itself again can count them.
#include "runtime/python/interrupts.h"

#include "runtime/python/api.h"
#include "runtime/record/events.h"

static struct {
    unsigned left;
    uint32_t latest; // the Python position of the latest check: one check runs many pending calls
    bool (*agrees)(const void *context);
    const void *context;
} countdown;

static int on_check(void *unused);

static void ask_for_next_check(void) {
    struct thread *self = this_thread;
    runtime_enter(self);
    py.Py_AddPendingCall(on_check, NULL);
    runtime_leave(self);
}

static int on_check(void *unused) {
    (void)unused;
    if (!this_thread || !runtime.in_target)
        return 0;
    uint32_t position = python_position().hash;
    bool is_new = position != countdown.latest;
    countdown.latest = position;
    if (!is_new || countdown.left--) {
        ask_for_next_check();
        return 0;
    }
    if (!countdown.agrees(countdown.context))
        return 0;
    py.PyErr_SetInterrupt();
    return py.PyErr_CheckSignals();
}

void python_interrupt_after(unsigned checks, bool (*agrees)(const void *context), const void *context) {
    if (!runtime.channel->abilities.python_stacks)
        return;
    countdown.left = checks;
    countdown.latest = 0;
    countdown.agrees = agrees;
    countdown.context = context;
    ask_for_next_check();
}
