// The `finalizer` lever: a full collection becomes due, and python/boot/finalizers.py acts at its start and
// end.
#include "runtime/python/collector.h"
#include "runtime/python/module.h"
#include "runtime/record/play.h"

static struct {
    const struct choice *choice; // whose collection is due or under way
    bool has_started;
    object *actor;
} finalizer;

MODULE_FUNCTION(gc_set_actor) {
    return py.PyArg_ParseTuple(arguments, "O", &finalizer.actor) ? NONE : NULL;
}

MODULE_FUNCTION(count_finalized) {
    unsigned count;
    return py.PyArg_ParseTuple(arguments, "I", &count)
               ? py.Py_BuildValue("I", runtime.result->finalized += count)
               : NULL;
}

static void collect_at_next_allocation(struct thread *thread, const struct choice *choice) {
    thread->pending[LEVER_FINALIZER] = choice;
}

static void make_due(struct thread *self) {
    if (!self->pending[LEVER_FINALIZER])
        return;
    runtime_enter(self);
    finalizer.choice = self->pending[LEVER_FINALIZER];
    self->pending[LEVER_FINALIZER] = NULL;
    collector_make_due(OLDEST_GENERATION, LEVER_FINALIZER);
    play_applied(finalizer.choice, 0);
    runtime_leave(self);
}
REGISTER(on_object_allocation, make_due);

static bool act(bool starts) {
    if (!finalizer.choice || (!starts && !finalizer.has_started))
        return true;
    int action = (int)choice_value(finalizer.choice);
    finalizer.has_started = starts;
    if (!starts)
        finalizer.choice = NULL;
    object *result = py.PyObject_CallFunction(finalizer.actor, "ii", action, (int)starts);
    py.Py_DecRef(result);
    return result;
}
REGISTER(act_on_collection, act);

// Runs may share a process.
static void begin_run(struct thread *self) {
    (void)self;
    finalizer.choice = NULL;
    finalizer.has_started = false;
}

DEFINE_LEVER(FINALIZER, .begin_run = begin_run, .play = collect_at_next_allocation);
