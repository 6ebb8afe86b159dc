// The built-in module `_jostle`, through which the boot code drives a run. python/_jostle.pyi describes it.
#include "runtime/confine.h"
#include "runtime/faults/alloc.h"
#include "runtime/faults/signals.h"
#include "runtime/heap/heap.h"
#include "runtime/oracles/failure.h"
#include "runtime/play.h"
#include "runtime/python/api.h"
#include "runtime/run.h"

enum { TAKES_TUPLE = 1, FILE_INPUT = 257, SLOT_INTERPRETERS = 3, SLOT_GIL = 4 };

extern const char boot_main[], boot_loading[], boot_finalizers[], boot_stress[], boot_leaks[], boot_blame[];

#define NONE py.Py_BuildValue("")
#define FUNCTION(name) \
    static object *name(__attribute__((unused)) object *module, __attribute__((unused)) object *arguments)

FUNCTION(boot) {
    object *code = py.Py_CompileStringExFlags(boot_main, "<jostle>", FILE_INPUT, NULL, 2);
    object *globals =
        py.Py_BuildValue("{sOss}", "__builtins__", py.PyEval_GetBuiltins(), "__name__", "_jostle_boot");
    return code && globals ? py.PyEval_EvalCode(code, globals, globals) : NULL;
}

FUNCTION(part) {
    static const char *const parts[][2] = {{"loading", boot_loading},
                                           {"finalizers", boot_finalizers},
                                           {"stress", boot_stress},
                                           {"leaks", boot_leaks},
                                           {"blame", boot_blame}};
    const char *name, *source = NULL;
    if (!py.PyArg_ParseTuple(arguments, "s", &name))
        return NULL;
    for (size_t i = 0; i < LENGTH_OF(parts); i++)
        source = text_is(name, parts[i][0]) ? parts[i][1] : source;
    return py.Py_BuildValue("s", source);
}

FUNCTION(has_native_slots) {
    enum { DEALLOC_SLOT = 32 }; // after the object header
    object *type, *written_in_python;
    if (!py.PyArg_ParseTuple(arguments, "OO", &type, &written_in_python))
        return NULL;
    size_t at = py.header_size + DEALLOC_SLOT;
    return py.Py_BuildValue("i", FIELD(void *, type, at) != FIELD(void *, written_in_python, at));
}

FUNCTION(attach) {
    const struct settings *settings = &runtime.channel->settings;
    py.main_state = py.PyGILState_GetThisThreadState();
    runtime_enter(this_thread);
    gil_learn();
    allocators_hook();
    signals_disown_handlers();
    runtime_leave(this_thread);
    return py.Py_BuildValue("(iii)", settings->form, settings->fork_point, settings->levers);
}

FUNCTION(serve) {
    runtime_serve();
    return NONE;
}

FUNCTION(settle) {
    sched_settle(this_thread);
    return NONE;
}

FUNCTION(begin) {
    const struct request *request = &runtime.channel->request;
    object *plan = py.Py_BuildValue("(ii)", request->mode, request->stress_ms);
    run_begin();
    return plan;
}

FUNCTION(call) {
    object *function;
    if (!py.PyArg_ParseTuple(arguments, "O", &function))
        return NULL;
    alloc_allow_failures(true);
    object *result = py.PyObject_CallObject(function, NULL);
    alloc_allow_failures(false);
    return result;
}

FUNCTION(stop_failing) {
    alloc_allow_failures(false);
    return NONE;
}

FUNCTION(set_aside) {
    int aside;
    if (!py.PyArg_ParseTuple(arguments, "p", &aside))
        return NULL;
    if (this_thread)
        this_thread->aside = aside;
    return NONE;
}

FUNCTION(take) {
    int kind;
    if (!py.PyArg_ParseTuple(arguments, "i", &kind))
        return NULL;
    const struct choice *choice = scheduled_thread() ? play_take((enum choice_kind)kind, 0) : NULL;
    return py.Py_BuildValue("i", choice ? choice->value : -1);
}

FUNCTION(draw) {
    return py.Py_BuildValue("i", play_draw());
}

FUNCTION(python_folder) {
    return py.Py_BuildValue("y", runtime.channel->settings.python_folder);
}

FUNCTION(unobserved) {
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

FUNCTION(keep_script) {
    const char *script;
    if (!py.PyArg_ParseTuple(arguments, "y", &script))
        return NULL;
    text_copy(runtime.channel->script, MAX_SCRIPT, script);
    runtime.result->script_size = (uint32_t)text_length(runtime.channel->script);
    return NONE;
}

FUNCTION(confine) {
    const char *folder;
    return py.PyArg_ParseTuple(arguments, "y", &folder) ? py.Py_BuildValue("i", confine_to(folder)) : NULL;
}

FUNCTION(excuse) {
    const char *name;
    if (!py.PyArg_ParseTuple(arguments, "s", &name))
        return NULL;
    runtime.result->excuses |= text_is(name, "arguments") ? EXCUSE_ARGUMENTS : LEVER_BIT(lever_named(name));
    return NONE;
}

FUNCTION(let_exception_pass) {
    bool is_explained =
        runtime.result->excuses & (levers_with(LEVER_EXPLAINS_EXCEPTIONS) | EXCUSE_TIMEOUT | EXCUSE_USED);
    runtime.result->excuses |= is_explained ? EXCUSE_USED : 0;
    return py.Py_BuildValue("i", is_explained);
}

FUNCTION(count_finalized) {
    unsigned count;
    return py.PyArg_ParseTuple(arguments, "I", &count)
               ? py.Py_BuildValue("I", runtime.result->finalized += count)
               : NULL;
}

FUNCTION(is_run) {
    return py.Py_BuildValue("i", runtime.result == &runtime.channel->result);
}

FUNCTION(fail) {
    const char *kind, *message, *function, *file;
    object *frames;
    if (!py.PyArg_ParseTuple(arguments, "yyO", &kind, &message, &frames))
        return NULL;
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

FUNCTION(give_up) {
    const char *problem;
    if (py.PyArg_ParseTuple(arguments, "y", &problem))
        runtime_give_up(problem);
    return NULL;
}

FUNCTION(heap_in_use) {
    extern size_t __sanitizer_get_current_allocated_bytes(void) __attribute__((weak));
    uint64_t live = __sanitizer_get_current_allocated_bytes ? __sanitizer_get_current_allocated_bytes()
                                                            : heap_live_blocks();
    return py.Py_BuildValue("K", (unsigned long long)live);
}

// Kept here, since as Python objects they would be among the survivors.
static uint64_t heap_marks[2];

FUNCTION(mark_heap) {
    heap_marks[0] = heap_marks[1];
    heap_marks[1] = heap_latest_serial();
    return NONE;
}

FUNCTION(blame_callable) {
    enum { FUNCTION_FORM, METHOD_FORM, CLASS_FORM, METHOD_SLOT = 24, INIT_SLOT = 280, NEW_SLOT = 296 };
    int form;
    object *callable;
    if (!py.PyArg_ParseTuple(arguments, "iO", &form, &callable))
        return NULL;
    const char *body = (char *)callable + py.header_size;
    if (form == CLASS_FORM) {
        uintptr_t init = FIELD(uintptr_t, body, INIT_SLOT);
        failure_blame(module_at(init) != py.module ? init : FIELD(uintptr_t, body, NEW_SLOT));
    } else { // a PyMethodDef: the name, then the function
        failure_blame(FIELD(uintptr_t *, body, form == METHOD_FORM ? METHOD_SLOT : 0)[1]);
    }
    return NONE;
}

FUNCTION(blame_leak) {
    extern int __lsan_do_recoverable_leak_check(void) __attribute__((weak));
    heap_blame_survivor(heap_marks[0], heap_marks[1]);
    runtime_enter(this_thread);
    if (__lsan_do_recoverable_leak_check)
        __lsan_do_recoverable_leak_check();
    runtime_leave(this_thread);
    return NONE;
}

FUNCTION(end) {
    run_end();
    if (runtime.result != &runtime.channel->result) // A child of the target ends as it would have.
        return NONE;
    if (runtime.detached || !play_take(CHOICE_SHUTDOWN, 0))
        SYS(exit_group, 0);
    runtime.shutting_down = true;
    return NONE;
}

struct method {
    const char *name;
    c_function *function;
    int flags;
    const char *doc;
};

#define ROW(name) {#name, name, TAKES_TUPLE, NULL}
static struct method methods[] = {
    ROW(boot),
    ROW(part),
    ROW(has_native_slots),
    ROW(attach),
    ROW(serve),
    ROW(settle),
    ROW(begin),
    ROW(call),
    ROW(stop_failing),
    ROW(set_aside),
    ROW(take),
    ROW(draw),
    ROW(python_folder),
    ROW(unobserved),
    ROW(keep_script),
    ROW(confine),
    ROW(excuse),
    ROW(let_exception_pass),
    ROW(count_finalized),
    ROW(is_run),
    ROW(fail),
    ROW(give_up),
    ROW(heap_in_use),
    ROW(mark_heap),
    ROW(blame_callable),
    ROW(blame_leak),
    ROW(end),
    ROW(frames_learn),
    ROW(gc_learn_thresholds),
    ROW(gc_learn_survivors),
    ROW(gc_on_phase),
    ROW(gc_set_actor),
    {0},
};

// A PyModuleDef after its object header.
struct definition {
    void *init, *index, *copy;
    const char *name, *doc;
    ssize_t state_size;
    struct method *methods;
    void *slots, *traverse, *clear, *free;
};

static object *create_module(void) {
    static struct {
        int number;
        intptr_t value;
    } slots[3];
    static _Alignas(16) char storage[4 * sizeof(void *) + sizeof(struct definition)];
    if (py.version >= 0x030C)
        slots[0].number = SLOT_INTERPRETERS;
    if (py.version >= 0x030D) {
        slots[1].number = SLOT_GIL;
        slots[1].value = 1; // not needed
    }
    FIELD(struct definition, storage, py.header_size) =
        (struct definition){.name = "_jostle", .methods = methods, .slots = slots};
    return py.PyModuleDef_Init(storage);
}

void python_prepare(void *library) {
    if (runtime.channel->settings.fork_point == FORK_AT_START)
        runtime_serve();
    api_load(library);
    allocators_choose();
    py.PyImport_AppendInittab("_jostle", create_module);
}
