// Two bugs that the GIL does not prevent. With FIXED, a twin that has neither.
#include <Python.h>

typedef struct {
    PyObject_HEAD PyObject *data;
} Store;

static PyObject *store_new(PyTypeObject *type, PyObject *arguments, PyObject *keywords) {
    Store *store = (Store *)type->tp_alloc(type, 0);
    if (store && !(store->data = PyBytes_FromFormat("%s %d", "some bytes that are no constant", 1)))
        Py_CLEAR(store);
    return (PyObject *)store;
}

static void store_free(Store *store) {
    Py_XDECREF(store->data);
    Py_TYPE(store)->tp_free(store);
}

static PyObject *hold(Store *store) {
#ifdef FIXED
    Py_XINCREF(store->data);
#endif
    return store->data ? store->data : PyErr_Format(PyExc_ValueError, "it is closed");
}

static PyObject *let_go(PyObject *data, PyObject *result) {
#ifdef FIXED
    Py_DECREF(data);
#endif
    return result;
}

// close() may come while this has released the GIL.
static PyObject *store_scan(Store *store, PyObject *unused) {
#ifdef READS_ARGUMENTS // A case's process has one more than the audit's, and so makes fewer steps.
    for (Py_ssize_t i = 8 * PyList_Size(PySys_GetObject("argv")); i < 64; i++)
        Py_XDECREF(PyBytes_FromStringAndSize(NULL, 64));
#endif
    PyObject *data = hold(store);
    if (!data)
        return NULL;
    PyThreadState *state = PyEval_SaveThread();
    size_t length = strlen(PyBytes_AS_STRING(data));
    PyEval_RestoreThread(state);
    return let_go(data, PySequence_GetSlice(data, 0, (Py_ssize_t)length / 2));
}

// Or while this runs an argument's __index__.
static PyObject *store_head(Store *store, PyObject *count) {
    PyObject *data = hold(store);
    if (!data)
        return NULL;
    Py_ssize_t end = PyNumber_AsSsize_t(count, NULL);
    return let_go(data, PyErr_Occurred() ? NULL : PySequence_GetSlice(data, 0, end));
}

static PyObject *store_close(Store *store, PyObject *unused) {
    Py_CLEAR(store->data);
    Py_RETURN_NONE;
}

static PyMethodDef methods[] = {{"scan", (PyCFunction)store_scan, METH_NOARGS},
                                {"head", (PyCFunction)store_head, METH_O},
                                {"close", (PyCFunction)store_close, METH_NOARGS},
                                {0}};
static PyTypeObject store_type = {PyVarObject_HEAD_INIT(NULL, 0) "under_gil.Store", sizeof(Store),
                                  .tp_new = store_new, .tp_dealloc = (destructor)store_free,
                                  .tp_methods = methods};
static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "under_gil", NULL, -1};

PyMODINIT_FUNC PyInit_under_gil(void) {
    PyObject *module = PyType_Ready(&store_type) < 0 ? NULL : PyModule_Create(&definition);
    Py_INCREF(&store_type);
    if (module && PyModule_AddObject(module, "Store", (PyObject *)&store_type) < 0)
        Py_CLEAR(module);
    return module;
}
