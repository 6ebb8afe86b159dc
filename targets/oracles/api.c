// Misuse of the C API.
#include "flawed.h"

APART static PyObject *make_result(void) {
    return PyBytes_FromString("made after the work");
}

FUNCTION(allocate_detached) {
    PyThreadState *state = PyEval_SaveThread();
    PyObject *result = IS_FIXED ? NULL : make_result();
    PyEval_RestoreThread(state);
    return IS_FIXED ? make_result() : result;
}

FUNCTION(return_null_silently) {
    void *volatile scratch = malloc(64);
    if (!scratch)
        return IS_FIXED ? PyErr_NoMemory() : NULL;
    free(scratch);
    Py_RETURN_NONE;
}

FUNCTION(return_despite_error) {
    PyObject *text = PyUnicode_FromString("only a log line");
    if (!text && IS_FIXED)
        return NULL;
    Py_XDECREF(text);
    Py_RETURN_NONE;
}

// Each level of the nested lists takes a frame.
APART static long depth_of(PyObject *item) { // NOLINT(misc-no-recursion)
    if (!PyList_Check(item) || !PyList_GET_SIZE(item))
        return 0;
    return 1 + depth_of(PyList_GET_ITEM(item, 0));
}

FUNCTION(measure_depth) {
    long depth = 0;
    for (; IS_FIXED && PyList_Check(argument) && PyList_GET_SIZE(argument); depth++)
        argument = PyList_GET_ITEM(argument, 0);
    return PyLong_FromLong(depth + depth_of(argument));
}

PyMethodDef api_functions[] = {NO_ARGUMENT(allocate_detached),
                               NO_ARGUMENT(return_null_silently),
                               NO_ARGUMENT(return_despite_error),
                               ONE_ARGUMENT(measure_depth),
                               {0}};
