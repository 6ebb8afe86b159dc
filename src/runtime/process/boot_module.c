// The functions of `_jostle` with which the boot code loads the target, and begins and ends each run.
#include "runtime/process/confine.h"
#include "runtime/process/run.h"
#include "runtime/python/module.h"
#include "runtime/record/failure.h"
#include "runtime/record/play.h"
#include "runtime/sched/policy.h"
#include "util/random.h"

extern const char boot_main[], boot_loading[], boot_finalizers[], boot_stress[], boot_leaks[], boot_blame[],
    boot_gil[], boot_interrupts[], boot_narrow_faults[];

void runtime_prepare_python(void *library) {
    if (runtime.channel->settings.fork_point == FORK_AT_START)
        runtime_serve();
    python_prepare(library);
}

MODULE_FUNCTION(boot) {
    return module_run_source(boot_main, "_jostle_boot") ? NONE : NULL;
}

MODULE_FUNCTION(part) {
    static const char *const parts[][2] = {
        {"loading", boot_loading},       {"finalizers", boot_finalizers},
        {"stress", boot_stress},         {"leaks", boot_leaks},
        {"blame", boot_blame},           {"gil", boot_gil},
        {"interrupts", boot_interrupts}, {"narrow_faults", boot_narrow_faults}};
    const char *name, *source = NULL;
    if (!py.PyArg_ParseTuple(arguments, "s", &name))
        return NULL;
    for (size_t i = 0; i < LENGTH_OF(parts); i++)
        source = text_is(name, parts[i][0]) ? parts[i][1] : source;
    return py.Py_BuildValue("s", source);
}

MODULE_FUNCTION(attach) {
    const struct settings *settings = &runtime.channel->settings;
    python_attach();
    bool collects = settings->levers & levers_with(LEVER_NEEDS_COLLECTOR);
    return py.Py_BuildValue("(iii)", settings->form, settings->fork_point, collects);
}

MODULE_FUNCTION(serve) {
    runtime_serve();
    return NONE;
}

MODULE_FUNCTION(settle) {
    sched_settle(this_thread);
    return NONE;
}

MODULE_FUNCTION(begin) {
    const struct request *request = &runtime.channel->request;
    object *plan = py.Py_BuildValue("(ii)", request->mode, request->stress_ms);
    run_begin();
    return plan;
}

MODULE_FUNCTION(call) {
    object *function;
    if (!py.PyArg_ParseTuple(arguments, "O", &function))
        return NULL;
    runtime.in_target = true;
    object *result = py.PyObject_CallObject(function, NULL);
    runtime.in_target = false;
    return result;
}

MODULE_FUNCTION(stop_failing) {
    runtime.in_target = false;
    return NONE;
}

MODULE_FUNCTION(set_aside) {
    int aside;
    if (!py.PyArg_ParseTuple(arguments, "p", &aside))
        return NULL;
    if (this_thread)
        this_thread->aside = aside;
    return NONE;
}

MODULE_FUNCTION(take) {
    const char *kind;
    if (!py.PyArg_ParseTuple(arguments, "s", &kind))
        return NULL;
    const struct choice *choice = scheduled_thread() ? play_take(choice_kind_named(kind), 0) : NULL;
    return py.Py_BuildValue("i", choice ? (int)choice_value(choice) : -1);
}

MODULE_FUNCTION(draw) {
    return py.Py_BuildValue("i", play_draw());
}

MODULE_FUNCTION(python_folder) {
    return py.Py_BuildValue("y", runtime.channel->settings.python_folder);
}

MODULE_FUNCTION(unobserved) {
    object *function;
    struct thread *self = scheduled_thread();
    if (!py.PyArg_ParseTuple(arguments, "O", &function))
        return NULL;
    if (self)
        runtime_enter(self);
    object *result = py.PyObject_CallObject(function, NULL);
    if (self)
        runtime_leave(self);
    return result;
}

MODULE_FUNCTION(keep_script) {
    const char *script;
    if (!py.PyArg_ParseTuple(arguments, "y", &script))
        return NULL;
    text_copy(runtime.channel->script, MAX_SCRIPT, script);
    runtime.result->script_size = (uint32_t)text_length(runtime.channel->script);
    count_loss(LIMIT_SCRIPT, text_length(script) - runtime.result->script_size);
    return NONE;
}

MODULE_FUNCTION(confine) {
    const char *folder;
    int is_strict = false;
    if (!py.PyArg_ParseTuple(arguments, "y|p", &folder, &is_strict))
        return NULL;
    return py.Py_BuildValue("i", confine_to(folder, is_strict));
}

MODULE_FUNCTION(excuse) {
    const char *name;
    if (!py.PyArg_ParseTuple(arguments, "s", &name))
        return NULL;
    runtime.result->excuses |= text_is(name, "arguments") ? EXCUSE_ARGUMENTS : LEVER_BIT(lever_named(name));
    return NONE;
}

// What follows the header of a traceback object, on every version.
struct traceback {
    object *next, *frame;
    int instruction;
};

// Nothing is allocated, so that the run goes on as it would have.
static void remember_exception(const object *error, const object *entry) {
    struct passed_exception *passed = &runtime.result->passed_exception;
    passed->type = hash_text(type_name_of(error));
    while (entry && text_is(type_name_of(entry), "traceback")) {
        const struct traceback *traceback = (const void *)((const char *)entry + py.header_size);
        passed->lines = hash_pair(passed->lines, (uint64_t)traceback->instruction);
        entry = traceback->next;
        if (!entry)
            passed->lines = hash_pair(passed->lines, (uint64_t)py.PyFrame_GetLineNumber(traceback->frame));
    }
}

MODULE_FUNCTION(let_exception_pass) {
    object *error, *traceback;
    int is_in_library = false;
    if (!py.PyArg_ParseTuple(arguments, "OO|p", &error, &traceback, &is_in_library))
        return NULL;
    uint32_t *excuses = &runtime.result->excuses;
    bool passes = (*excuses & (levers_with(LEVER_EXPLAINS_EXCEPTIONS) | EXCUSE_TIMEOUT | EXCUSE_USED)) &&
                  !runtime.channel->request.stops_at_exception;
    if (passes && !(*excuses & EXCUSE_USED))
        remember_exception(error, traceback);
    // The target cannot catch what a library's own thread raises, so the library must not leave it waiting.
    bool is_only_library = is_in_library && this_thread && this_thread->id &&
                           (*excuses == EXCUSE_OF(SYSCALL) || (*excuses & EXCUSE_ONLY_LIBRARY));
    if (passes)
        *excuses =
            (*excuses & ~EXCUSE_ONLY_LIBRARY) | EXCUSE_USED | (is_only_library ? EXCUSE_ONLY_LIBRARY : 0);
    return py.Py_BuildValue("i", passes);
}

MODULE_FUNCTION(is_first_world) {
    return py.Py_BuildValue("i", runtime_is_first_world());
}

MODULE_FUNCTION(is_run) {
    return py.Py_BuildValue("i", runtime_is_reporting());
}

MODULE_FUNCTION(fail) {
    const char *kind, *message, *function, *file;
    object *frames;
    if (!py.PyArg_ParseTuple(arguments, "yyO", &kind, &message, &frames))
        return NULL;
    count_loss(LIMIT_PYTHON_FRAMES, py.PyList_Size(frames) > MAX_PYTHON_FRAMES);
    struct raw_stack *stack = failure_new_stack(STACK_TRACEBACK);
    for (ssize_t i = 0; i < py.PyList_Size(frames) && i < MAX_PYTHON_FRAMES; i++) {
        struct python_frame *frame = &stack->python[stack->python_count++];
        if (!py.PyArg_ParseTuple(py.PyList_GetItem(frames, i), "yyi", &function, &file, &frame->line))
            return NULL;
        text_copy(frame->function, sizeof frame->function, function);
        text_copy(frame->file, sizeof frame->file, file);
    }
    failure_here(kind_named(kind), "%s", message);
}

MODULE_FUNCTION(print_traceback) {
    object *traceback, *file;
    return py.PyArg_ParseTuple(arguments, "OO", &traceback, &file) &&
                   py.PyTraceBack_Print(traceback, file) == 0
               ? NONE
               : NULL;
}

MODULE_FUNCTION(give_up) {
    const char *problem;
    if (py.PyArg_ParseTuple(arguments, "y", &problem))
        runtime_give_up(problem);
    return NULL;
}

#define LAST_TURN (200 * MICROSECOND) // some thousands of points

static bool end_pauses(const struct thread *self) {
    bool has_any = false;
    EACH_THREAD (thread)
        if (thread != self && thread->state == THREAD_RUNNABLE && thread->rank >= PAUSED_RANK) {
            sched_promote(thread);
            has_any = true;
        }
    return has_any;
}

// A process lives on after a function has returned. So a background thread that is still paused gets to meet
// what the function left, unless it is kept for the interpreter's shutdown.
static void let_paused_threads_go_on(void) {
    struct thread *self = scheduled_thread();
    if (!self || !runtime.running || runtime.channel->settings.form != FORM_FUNCTION ||
        runtime_is_first_world() || play_find(CHOICE_SHUTDOWN, 0) || !end_pauses(self))
        return;
    void *state = py.PyEval_SaveThread();
    sched_block(self, (struct wait){.kind = WAIT_SLEEP, .deadline = scheduler.now + LAST_TURN});
    sched_promote(self);
    py.PyEval_RestoreThread(state);
}

MODULE_FUNCTION(end) {
    let_paused_threads_go_on();
    run_end();
    if (!runtime_is_reporting()) // A child of the target ends as it would have.
        return NONE;
    if (!runtime.detached)
        play_before_exit();
    if (!runtime.shutting_down)
        SYS(exit_group, 0);
    return NONE;
}
