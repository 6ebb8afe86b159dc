// The functions of `_jostle` with which an audit's runs talk to the supervisor and make the calls under test.
#include "runtime/calls/footprint.h"
#include "runtime/calls/owners.h"
#include "runtime/python/module.h"
#include "runtime/trace/trace.h"

static long code_reached;
static struct thread *hurrying; // It runs the audit's own code inside the runtime, where no point is counted.

static struct exchange *exchange(void) {
    return &runtime.channel->exchange;
}

static bool takes_footprint(void) {
    const struct request *request = &runtime.channel->request;
    return request->mode == MODE_TRACE_CONFLICTS && request->trace.is_of_calls;
}

// A call may have forked. Its child must not go on with the run's work.
static void leave_if_child(void) {
    if (!runtime_is_reporting())
        SYS(exit_group, 0);
}

// Another Python thread could be waited for at any moment, and that takes the scheduler.
static void hurry(struct thread *self) {
    EACH_THREAD (thread)
        if (thread != self && thread->started_by_interpreter)
            return;
    runtime_enter(hurrying = self);
}

// Returns the thread if it was in a hurry.
static struct thread *slow_down(void) {
    struct thread *self = hurrying == this_thread ? hurrying : NULL;
    if (self) {
        hurrying = NULL;
        runtime_leave(self);
    }
    return self;
}

MODULE_FUNCTION(hurry) {
    int is_wanted;
    if (!py.PyArg_ParseTuple(arguments, "p", &is_wanted))
        return NULL;
    slow_down();
    if (is_wanted && scheduled_thread())
        hurry(this_thread);
    return NONE;
}

MODULE_FUNCTION(observed) {
    object *function;
    if (!py.PyArg_ParseTuple(arguments, "O", &function))
        return NULL;
    struct thread *hurried = slow_down();
    object *result = py.PyObject_CallObject(function, NULL);
    leave_if_child();
    if (hurried)
        hurry(hurried);
    return result;
}

MODULE_FUNCTION(question) {
    return py.Py_BuildValue("y", exchange()->question);
}

MODULE_FUNCTION(answer) {
    const char *text;
    if (!py.PyArg_ParseTuple(arguments, "y", &text))
        return NULL;
    leave_if_child();
    size_t used = exchange()->run.answer_size, length = text_length(text);
    bool fits = used + length < MAX_ANSWER;
    count_loss(LIMIT_ANSWER, !fits);
    if (fits) {
        copy_bytes(exchange()->answer + used, text, length);
        exchange()->run.answer_size += (uint32_t)length;
    }
    return py.Py_BuildValue("i", fits);
}

MODULE_FUNCTION(announce) {
    const char *call;
    if (!py.PyArg_ParseTuple(arguments, "y", &call))
        return NULL;
    leave_if_child();
    text_copy(exchange()->run.call, sizeof exchange()->run.call, call);
    if (!exchange()->run.pid)
        exchange()->run.pid = (int32_t)SYS(getpid);
    exchange()->run.calls_announced++;
    return py.Py_BuildValue("i", !exchange()->run.should_end);
}

// The point makes the start of the call a step, from which its stops count, and moves a traced thread into
// the code cache or out of it.
MODULE_FUNCTION(watch_call) {
    unsigned lane;
    object *function;
    if (!py.PyArg_ParseTuple(arguments, "IO", &lane, &function))
        return NULL;
    struct thread *hurried = slow_down(), *self = scheduled_thread();
    if (!self)
        return py.PyObject_CallObject(function, NULL);
    const struct thread *outer = trace_calling_thread;
    trace_calling_thread = self;
    sched_point(self, POINT_SYNC, CALLER);
    exchange()->run.lanes[lane % LANES] = (struct lane){self->id, self->steps};
    if (takes_footprint())
        footprint_begin(self);
    object *result = py.PyObject_CallObject(function, NULL);
    leave_if_child();
    runtime_enter(self);
    trace_calling_thread = outer == self ? self : NULL;
    runtime_leave(self);
    if (hurried)
        hurry(hurried);
    return result;
}

MODULE_FUNCTION(make_subject) {
    object *function;
    if (!py.PyArg_ParseTuple(arguments, "O", &function))
        return NULL;
    owners_assign(OWNED_BY_SUBJECT);
    object *subject = py.PyObject_CallObject(function, NULL);
    owners_assign(OWNED_BY_CALL);
    return subject;
}

static void cover(const struct module *module, uintptr_t pc, size_t length) {
    if (!module->in_focus)
        return;
    exchange()->run.ran_focus = true;
    uint64_t base = hash_word(module->id) >> 8, offset = pc - module->bias;
    for (uint64_t bit = base + offset / CODE_PER_BIT; bit <= base + (offset + length - 1) / CODE_PER_BIT;
         bit++) {
        uint64_t *word = &exchange()->coverage[bit / 64 % COVERAGE_WORDS], mask = UINT64_C(1) << bit % 64;
        code_reached += !(*word & mask);
        *word |= mask;
    }
}
REGISTER(on_call_instruction, cover);

MODULE_FUNCTION(code_reached) {
    return py.Py_BuildValue("l", code_reached);
}

MODULE_FUNCTION(is_in_focus) {
    unsigned long address;
    if (!py.PyArg_ParseTuple(arguments, "k", &address))
        return NULL;
    modules_refresh();
    const struct module *binary = module_at(address);
    return py.Py_BuildValue("i", binary && binary->in_focus);
}
