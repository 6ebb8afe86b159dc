#include "runtime/python/api.h"

#include "runtime/python/gil.h"
#include "runtime/python/module.h"
#include "runtime/sched/signals.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <unwind.h>

enum { OLDEST_VERSION = 0x0306, NEWEST_VERSION = 0x030F };

struct python py;
static struct segment static_data;

static void load_api(void *library) {
    bool complete = true;
#define LOAD_OPTIONAL(result, name, parameters) py.name = (__typeof__(py.name))dlsym(library, #name);
#define LOAD_REQUIRED(result, name, parameters) \
    LOAD_OPTIONAL(result, name, parameters) complete &= py.name != NULL;
    REQUIRED_API(LOAD_REQUIRED)
    OPTIONAL_API(LOAD_OPTIONAL)
    dlerror();
    if (!py.Py_GetVersion)
        runtime_give_up("it is not CPython; give --python the path of a python3 executable");

    struct abilities *abilities = &runtime.channel->abilities;
    char *rest;
    const char *version = py.Py_GetVersion();
    py.version = (uint32_t)strtoul(version, &rest, 10) << 8;
    py.version |= (uint32_t)strtoul(rest + 1, NULL, 10);
    if (!complete || py.version < OLDEST_VERSION)
        runtime_give_up("it is older than CPython 3.6, the oldest that Jostle drives");
    py.has_known_layouts = py.version <= NEWEST_VERSION;
    py.free_threaded = py._Py_DecRefShared != NULL;
    py.header_size = (py.free_threaded ? 4 : 2) * sizeof(void *);
    py.module = module_at((uintptr_t)py.PyEval_EvalCode);
    // The version's text is in a static buffer, and so shows which writable segment has the variables.
    static_data = module_segment_at(py.module, (uintptr_t)version, PF_W);

    size_t length = 0;
    while (version[length] && version[length] != ' ' && length + 1 < sizeof abilities->version)
        length++;
    text_copy(abilities->version, length + 1, version);
    abilities->python = py.version;
    abilities->is_too_new = !py.has_known_layouts;
    abilities->free_threaded = py.free_threaded;
    abilities->interpreter_module = py.module->id;
}

void python_prepare(void *library) {
    load_api(library);
    allocators_choose();
    py.PyImport_AppendInittab("_jostle", module_create);
}

void python_attach(void) {
    py.main_state = py.PyGILState_GetThisThreadState();
    runtime_enter(this_thread);
    gil_learn();
    allocators_hook();
    locks_hook();
    signals_disown_handlers();
    // Before 3.9 CPython's handler drops a signal unless the process is the one that it started in, and it
    // cannot know that a run is a copy of that process.
    if (py.version < 0x0309)
        signals_pin_pid(py.module);
    runtime_leave(this_thread);
}

bool python_evaluates_at(uintptr_t address) {
    return py._PyEval_EvalFrameDefault &&
           _Unwind_FindEnclosingFunction((void *)(address + 1)) == (void *)py._PyEval_EvalFrameDefault;
}

struct region state_region(int index) {
    if (index == 0)
        return (struct region){(char *)static_data.start, static_data.end - static_data.start};
    // From 3.11 on it lies in the static data, and before 3.9 it holds nothing that we look for.
    return (struct region){py.PyInterpreterState_Head(),
                           py.version == 0x0309 || py.version == 0x030A ? 2048 : 0};
}
