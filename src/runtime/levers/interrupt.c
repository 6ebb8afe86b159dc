// The `interrupt` lever: the user presses Ctrl-C, once in a run, while the main thread is inside a `try` of
// the target's own that catches KeyboardInterrupt. Elsewhere the interrupt would only end the program.
#include "runtime/python/collector.h"
#include "runtime/python/interrupts.h"
#include "runtime/python/module.h"
#include "runtime/record/events.h"
#include "runtime/record/failure.h"
#include "runtime/record/play.h"
#include "runtime/sched/signals.h"

static struct {
    size_t count;
    struct guarded_lines {
        char file[sizeof(struct python_frame){0}.file];
        int first, last;
    } lines[MAX_INTERRUPT_HANDLERS];
    size_t dropped;
    bool has_fired;
} interrupt;

MODULE_FUNCTION(add_interrupt_handler) {
    const char *file;
    struct guarded_lines lines;
    if (!py.PyArg_ParseTuple(arguments, "yii", &file, &lines.first, &lines.last))
        return NULL;
    text_copy(lines.file, sizeof lines.file, file);
    if (interrupt.count < MAX_INTERRUPT_HANDLERS)
        interrupt.lines[interrupt.count++] = lines;
    else
        interrupt.dropped++;
    return NONE;
}

static void begin_run(struct thread *self) {
    (void)self;
    interrupt.has_fired = false;
    runtime.result->catches_interrupt = interrupt.count;
    count_loss(LIMIT_INTERRUPT_HANDLERS, interrupt.dropped);
}

static bool has_suffix(const char *text, const char *suffix) {
    size_t length = text_length(text), wanted = text_length(suffix);
    return length >= wanted && text_is(text + length - wanted, suffix);
}

static bool would_be_caught(void) {
    static struct raw_stack stack;
    stack.python_count = 0;
    RUN_HOOKS(capture_python_stack, &stack);
    for (const struct python_frame *frame = stack.python; frame < stack.python + stack.python_count; frame++)
        for (const struct guarded_lines *lines = interrupt.lines; lines < interrupt.lines + interrupt.count;
             lines++)
            if (frame->line >= lines->first && frame->line <= lines->last &&
                has_suffix(frame->file, lines->file))
                return true;
    return false;
}

// So that the search spends no run on a point outside every `try`.
static void mark_point(struct thread *self) {
    if (!interrupt.count || self->id || !self->last_event || interrupt.has_fired || !runtime.running ||
        !runtime.in_target || runtime.tracing)
        return;
    self->last_event->may_interrupt = would_be_caught();
    self->last_event->callers = python_callers().hash;
}
REGISTER(on_point_passed, mark_point);

static bool fires(struct thread *self, const struct choice *choice) {
    // A handler of the target's own raises nothing by itself, and belongs to the `signal` lever.
    bool has_default_handler = signals_have_handler(SIGINT) && !(signals_handled() & SIGNAL_BIT(SIGINT));
    if (self->id || interrupt.has_fired || !runtime.in_target || !has_default_handler ||
        (self->blocked_signals & SIGNAL_BIT(SIGINT)) || !would_be_caught())
        return false;
    interrupt.has_fired = true;
    play_excuse(LEVER_INTERRUPT);
    play_applied(choice, 0);
    return true;
}

static void play(struct thread *thread, const struct choice *choice) {
    if (choice_value(choice) != INTERRUPT_NOW)
        thread->pending[LEVER_INTERRUPT] = choice;
    else if (fires(thread, choice))
        signals_defer(thread, SIGINT, SI_KERNEL);
}

static void interrupt_wait(struct thread *self) {
    const struct choice *choice = self->pending[LEVER_INTERRUPT];
    if (!choice || choice_value(choice) != INTERRUPT_IN_WAIT || self->wait.kind == WAIT_GIL)
        return;
    self->pending[LEVER_INTERRUPT] = NULL;
    if (fires(self, choice))
        signals_defer(self, SIGINT, SI_KERNEL);
}
REGISTER(on_block, interrupt_wait);

static bool fires_at_check(const void *choice) {
    struct thread *self = scheduled_thread();
    if (!self)
        return false;
    runtime_enter(self);
    bool has_fired = fires(self, choice);
    runtime_leave(self);
    return has_fired;
}

// An allocation is a safe moment to ask the interpreter for something: it holds no lock that we need.
static void interrupt_later_check(struct thread *self) {
    const struct choice *choice = self->pending[LEVER_INTERRUPT];
    if (!choice || choice_value(choice) < INTERRUPT_LATER || self->id)
        return;
    self->pending[LEVER_INTERRUPT] = NULL;
    python_interrupt_after(choice_value(choice) - INTERRUPT_LATER + 1, fires_at_check, choice);
}
REGISTER(on_object_allocation, interrupt_later_check);

DEFINE_LEVER(INTERRUPT, .begin_run = begin_run, .play = play);
