// Each function misuses or leaks a reference. With -DNEEDS_GIL it declares nothing.
#include <Python.h>

static PyObject *drop(PyObject *module, PyObject *borrowed) {
    Py_DECREF(borrowed);
    Py_RETURN_NONE;
}

static PyObject *freed_result_of(PyObject *function) {
    PyObject *result = PyObject_CallObject(function, NULL);
    Py_XDECREF(result);
    return result;
}

static PyObject *release_twice(PyObject *module, PyObject *function) {
    Py_XDECREF(freed_result_of(function));
    Py_RETURN_NONE;
}

static PyObject *keep_freed(PyObject *module, PyObject *function) {
    Py_XINCREF(freed_result_of(function));
    Py_RETURN_NONE;
}

static PyObject *read_freed(PyObject *module, PyObject *function) {
    return PyBool_FromLong(((PyVarObject *)freed_result_of(function))->ob_size);
}

static PyObject *write_freed(PyObject *module, PyObject *function) {
    ((PyVarObject *)freed_result_of(function))->ob_size = 1;
    Py_RETURN_NONE;
}

static PyObject *leak_bytearray(PyObject *module, PyObject *unused) {
    if (!PyByteArray_FromStringAndSize("", 0))
        return NULL;
    Py_RETURN_NONE;
}

static PyObject *leak_list(PyObject *module, PyObject *unused) {
    Py_XDECREF(PyList_New(0));
    if (!PyList_New(0))
        return NULL;
    Py_RETURN_NONE;
}

static PyObject *leak_on_error(PyObject *module, PyObject *unused) {
    PyObject *first = PySet_New(NULL);
    void *second = first ? PyMem_Malloc(64) : NULL;
    if (!second) {
#ifdef FIXED
        Py_XDECREF(first);
#endif
        return PyErr_NoMemory();
    }
    PyMem_Free(second);
    return first;
}

static PyMethodDef methods[] = {{"drop", drop, METH_O},
                                {"release_twice", release_twice, METH_O},
                                {"keep_freed", keep_freed, METH_O},
                                {"read_freed", read_freed, METH_O},
                                {"write_freed", write_freed, METH_O},
                                {"leak_bytearray", leak_bytearray, METH_NOARGS},
                                {"leak_list", leak_list, METH_NOARGS},
                                {"leak_on_error", leak_on_error, METH_NOARGS},
                                {NULL}};
static PyModuleDef_Slot slots[] = {
#if defined(Py_GIL_DISABLED) && !defined(NEEDS_GIL)
    {Py_mod_gil, Py_MOD_GIL_NOT_USED},
#endif
    {0}};
static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "misuse", NULL, 0, methods, slots};

PyMODINIT_FUNC PyInit_misuse(void) {
    return PyModuleDef_Init(&definition);
}
