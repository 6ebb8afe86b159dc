// An extension whose one function runs whatever `misdeeds.commit()` does, so that an audit calls that in
// every kind of run. It also counts its calls without a lock, which gets it raced.
#include <Python.h>

static volatile long calls;

static PyObject *act(PyObject *module, PyObject *unused) {
    PyObject *misdeeds = PyImport_ImportModule("misdeeds");
    PyObject *result = misdeeds ? PyObject_CallMethod(misdeeds, "commit", NULL) : NULL;
    Py_XDECREF(misdeeds);
    PyThreadState *state = PyEval_SaveThread();
    calls = calls + 1;
    PyEval_RestoreThread(state);
    return result;
}

static PyMethodDef functions[] = {{"act", act, METH_NOARGS}, {0}};
static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "harmful", NULL, -1, functions};

PyMODINIT_FUNC PyInit_harmful(void) {
    return PyModule_Create(&definition);
}
