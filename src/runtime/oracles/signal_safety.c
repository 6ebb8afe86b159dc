#include "runtime/oracles/signal_safety.h"

#include "runtime/base/unwind.h"
#include "runtime/heap/allocator.h"
#include "runtime/record/failure.h"
#include "runtime/sched/signals.h"

void signal_safety_check(struct thread *self, const char *function) {
    if (!self || !self->handler_signal || !(runtime.channel->settings.levers & LEVER_BIT(LEVER_SIGNAL)))
        return;
    runtime_enter(self);
    if (unwind_is_in_handler()) {
        // After a tail call the handler has no frame.
        failure_blame((uintptr_t)signals_target_action(self->handler_signal)->sa_handler);
        failure_here(KIND_SIGNAL_UNSAFE_CALL,
                     "the handler of signal %ld calls %s, which is not async-signal-safe",
                     (long)self->handler_signal, function);
    }
    self->handler_signal = 0; // The handler left by longjmp.
    runtime_leave(self);
}
REGISTER(on_allocator_call, signal_safety_check);

// A watchdog's handler may abort on purpose.
static void note_failure_in_handler(const struct raw_stack *own) {
    runtime.result->failed_in_handler = own && this_thread && this_thread->handler_signal;
}
REGISTER(on_failure, note_failure_in_handler);
