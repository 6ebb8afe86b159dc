// Calls that are hard to learn.
#include <Python.h>

static PyObject *kinds(PyObject *module, PyObject *unused) {
    return Py_BuildValue("[ss]", "tern", "plover");
}

// It takes only a name that kinds() lists.
static PyObject *weigh(PyObject *module, PyObject *kind) {
    const char *name = PyUnicode_AsUTF8(kind);
    if (name && strcmp(name, "tern") != 0 && strcmp(name, "plover") != 0)
        return PyErr_Format(PyExc_KeyError, "unknown kind");
    return name ? PyLong_FromLong(100) : NULL;
}

// Nothing shows that it has written, if the two bytes are equal.
static PyObject *swap(PyObject *module, PyObject *array) {
    if (!PyByteArray_Check(array) || PyByteArray_GET_SIZE(array) < 3)
        return PyErr_Format(PyExc_TypeError, "expected a bytearray");
    char *bytes = PyByteArray_AS_STRING(array), first = bytes[0];
    bytes[0] = bytes[2];
    bytes[2] = first;
    Py_RETURN_NONE;
}

static PyMethodDef methods[] = {
    {"swap", swap, METH_O}, {"weigh", weigh, METH_O}, {"kinds", kinds, METH_NOARGS}, {0}};
static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "catalogue", NULL, -1, methods};

PyMODINIT_FUNC PyInit_catalogue(void) {
    return PyModule_Create(&definition);
}
