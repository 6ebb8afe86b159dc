#include "objects.h"

enum { SLOTS = 4 };

static PyObject *or_give_up(PyObject *result) {
    if (!result) {
        PyErr_Print();
        jostle_give_up("the harness could not be set up; the cause is above");
    }
    return result;
}

PyObject *import_linked(const char *name, PyObject *(*initialize)(void)) {
    PyImport_AppendInittab(name, initialize);
    return jostle_import(name);
}

static PyObject *run_in(PyObject *module, const char *source, int form) {
    PyObject *names = PyModule_GetDict(module);
    PyDict_SetItemString(names, "__builtins__", PyEval_GetBuiltins());
    return or_give_up(PyRun_String(source, form, names, names));
}

PyObject *evaluate(PyObject *module, const char *expression) {
    return run_in(module, expression, Py_eval_input);
}

void define(PyObject *module, const char *source) {
    discard(run_in(module, source, Py_file_input));
}

bool targets_cpython(void) {
    const char *target = jostle_option("target");
    if (target && strcmp(target, "cpython") != 0)
        jostle_give_up("--target takes only cpython in this harness, not '%s'", target);
    return target != NULL;
}

PyObject *shelf_create(void) {
    PyObject *shelf = or_give_up(PyList_New(0));
    for (int slot = 0; slot < SLOTS; slot++)
        PyList_Append(shelf, Py_None);
    return shelf;
}

// The first slot from this one on that holds an object. Sets *object to a new reference, or to NULL.
static unsigned find(PyObject *shelf, unsigned first, PyObject **object) {
    for (unsigned slot = first; slot < first + SLOTS; slot++) {
        if ((*object = PySequence_GetItem(shelf, slot % SLOTS)) != Py_None)
            return slot % SLOTS;
        Py_CLEAR(*object);
    }
    return first;
}

static void empty(PyObject *shelf, unsigned slot) {
    PySequence_SetItem(shelf, slot, Py_None);
}

PyObject *shelf_take(PyObject *shelf) {
    PyObject *object = NULL;
    find(shelf, jostle_choose(SLOTS), &object);
    return object;
}

void shelf_put(PyObject *shelf, PyObject *object) {
    if (object)
        PyList_SetItem(shelf, jostle_choose(SLOTS), object);
}

void shelf_drop(PyObject *shelf) {
    PyObject *object = NULL;
    empty(shelf, find(shelf, jostle_choose(SLOTS), &object));
    Py_XDECREF(object);
}

void shelf_clear(PyObject *shelf) {
    for (unsigned slot = 0; slot < SLOTS; slot++)
        empty(shelf, slot);
}

bool discard(PyObject *result) {
    Py_XDECREF(result);
    return result != NULL;
}
