// A call that takes only a name which another call lists.
#include <Python.h>

static PyObject *kinds(PyObject *module, PyObject *unused) {
    return Py_BuildValue("[ss]", "tern", "plover");
}

static PyObject *weigh(PyObject *module, PyObject *kind) {
    const char *name = PyUnicode_AsUTF8(kind);
    if (name && strcmp(name, "tern") != 0 && strcmp(name, "plover") != 0)
        return PyErr_Format(PyExc_KeyError, "unknown kind");
    return name ? PyLong_FromLong(100) : NULL;
}

static PyMethodDef methods[] = {{"weigh", weigh, METH_O}, {"kinds", kinds, METH_NOARGS}, {0}};
static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "catalogue", NULL, -1, methods};

PyMODINIT_FUNC PyInit_catalogue(void) {
    return PyModule_Create(&definition);
}
