// The embedded interpreter. Like the runtime, this finds Python's functions by name, so one library serves
// every version, and harnesses without Python.
#include "host.h"

#include "model/hosted.h"
#include "runtime/python/module.h"

#include <dlfcn.h>
#include <jostle/harness.h>
#include <limits.h>
#include <locale.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

// clang-format off
#define HOST_API(ROW) \
    ROW(void, Py_InitializeEx, (int)) \
    ROW(object *, PyImport_ImportModule, (const char *)) \
    ROW(object *, PyErr_Occurred, (void)) \
    ROW(void, PyErr_Print, (void)) \
    ROW(void, PyErr_Fetch, (object **, object **, object **)) \
    ROW(void, PyErr_NormalizeException, (object **, object **, object **)) \
    ROW(int, PyException_SetTraceback, (object *, object *)) \
    ROW(void, PyGILState_Release, (int))
// clang-format on

extern const char boot_main[], boot_harness[];

static struct {
    HOST_API(API_FIELD)
    object *boot, *harness; // the globals of the two files
    object *target;         // what python_call_target() calls
} host;

bool python_is_started(void) {
    return host.harness != NULL;
}

static object *checked(object *result, const char *what) {
    if (!result) {
        host.PyErr_Print();
        jostle_give_up("%s; the cause is above", what);
    }
    return result;
}

// The standard library is near libpython, in an installation and in a folder that has been moved alike.
static void choose_home(void) {
    Dl_info library;
    char folder[PATH_MAX], landmark[PATH_MAX + 64];
    if (getenv("PYTHONHOME") || !dladdr((void *)py.Py_GetVersion, &library) ||
        !realpath(library.dli_fname, folder))
        return;
    for (char *slash; (slash = strrchr(folder, '/')) && slash != folder;) {
        *slash = '\0';
        snprintf(landmark, sizeof landmark, "%s/lib/python%u.%u%s/os.py", folder, py.version >> 8,
                 py.version & 0xFF, py.free_threaded ? "t" : "");
        if (access(landmark, R_OK) == 0) {
            setenv("PYTHONHOME", folder, 1);
            return;
        }
    }
}

static object *load(const char *source, const char *name) {
    return checked(module_run_source(source, name), "cannot set Python up");
}

static void call(object *globals, const char *function, object *argument) {
    object *result = py.PyObject_CallFunction(py.PyDict_GetItemString(globals, function), "(O)", argument);
    py.Py_DecRef(checked(result, "Jostle's own Python code failed"));
}

// --python and --libpython choose the interpreter of a harness that links none. It takes the first for its
// own executable, and so finds that venv or conda environment.
static bool load_interpreter(void) {
    const char *executable = jostle_option("python"), *library = jostle_option("libpython");
    if (!executable || !library)
        return false;
    if (!dlopen(library, RTLD_NOW | RTLD_GLOBAL))
        jostle_give_up("%s", dlerror());
    wchar_t *(*decode)(const char *, size_t *) = (__typeof__(decode))dlsym(RTLD_DEFAULT, "Py_DecodeLocale");
    void (*set_name)(const wchar_t *) = (__typeof__(set_name))dlsym(RTLD_DEFAULT, "Py_SetProgramName");
    if (!decode || !set_name)
        jostle_give_up("%s is not a libpython that Jostle can embed", library);
    setlocale(LC_CTYPE, "");
    set_name(decode(executable, NULL));
    return true;
}

static void start(void) {
    bool knows_home = load_interpreter();
#define LOAD(result, name, parameters)                                    \
    if (!(host.name = (__typeof__(host.name))dlsym(RTLD_DEFAULT, #name))) \
        jostle_give_up("jostle_import() needs libpython; give jostle_add_harness() the option PYTHON");
    HOST_API(LOAD)
    python_prepare(RTLD_DEFAULT);
    if (!knows_home)
        choose_home();
    setenv("PYTHONHASHSEED", HOSTED_HASH_SEED, 0);
    setenv("PYTHONDONTWRITEBYTECODE", "1", 0);
    host.Py_InitializeEx(0); // The signals are libFuzzer's.
    host.boot = load(boot_main, "_jostle_hosted");
    host.harness = load(boot_harness, "_jostle_harness");
    call(host.harness, "start", host.boot);
    if (py.version < 0x0307)
        py.PyEval_InitThreads();
}

EXPORT struct _object *jostle_import(const char *name) {
    char problem[256];
    if (progress.runs)
        jostle_give_up("call jostle_import() from jostle_harness_setup(), not in a run");
    if (!python_is_started())
        start();
    text_compose(problem, sizeof problem, "cannot import %s (PYTHONPATH says where to look)", name);
    return (struct _object *)checked(host.PyImport_ImportModule(name), problem);
}

void python_load_target(const char *file, const char *function) {
    start();
    object *load_target = py.PyDict_GetItemString(host.harness, "load_target");
    host.target = checked(py.PyObject_CallFunction(load_target, "Oyy", host.boot, file, function),
                          "the target failed while it was being imported");
}

void python_call_target(void) {
    py.Py_DecRef(py.PyObject_CallObject(host.target, NULL));
}

void python_end_setup(void) {
    if (!python_is_started())
        return;
    checked(host.PyErr_Occurred() ? NULL : host.boot, "jostle_harness_setup() left an exception");
    call(host.harness, "end_setup", host.boot);
}

void python_judge(void) {
    object *type, *value, *traceback;
    if (!python_is_started() || !host.PyErr_Occurred())
        return;
    runtime.in_target = false;
    host.PyErr_Fetch(&type, &value, &traceback);
    host.PyErr_NormalizeException(&type, &value, &traceback);
    if (traceback)
        host.PyException_SetTraceback(value, traceback);
    call(host.boot, "judge", value);
    py.Py_DecRef(type);
    py.Py_DecRef(value);
    py.Py_DecRef(traceback);
}

void python_end_run(void) {
    python_judge();
    if (python_is_started())
        call(host.harness, "end_run", host.boot);
}

int python_adopt_thread(void) {
    return python_is_started() ? py.PyGILState_Ensure() : 0;
}

void python_disown_thread(int state) {
    if (python_is_started())
        host.PyGILState_Release(state);
}

void *python_release(void) {
    return python_is_started() ? py.PyEval_SaveThread() : NULL;
}

void python_acquire(void *state) {
    if (state)
        py.PyEval_RestoreThread(state);
}
