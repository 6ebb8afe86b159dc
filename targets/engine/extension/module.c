// The extension dependency_engine: start(), wait() and stop(), with Array and Executor.
#include "extension.h"

struct engine *shared_engine;

static PyObject *result_of(int error) {
    if (!error)
        Py_RETURN_NONE;
    errno = error;
    return PyErr_SetFromErrno(PyExc_OSError);
}

static PyObject *start(PyObject *Py_UNUSED(module), PyObject *args) {
    Py_ssize_t worker_count;
    if (!PyArg_ParseTuple(args, "n", &worker_count))
        return NULL;
    PyThreadState *state = PyEval_SaveThread();
    int error = engine_start(shared_engine, worker_count);
    PyEval_RestoreThread(state);
    return result_of(error);
}

static PyObject *finish_work(int (*finish)(struct engine *)) {
    PyThreadState *state = PyEval_SaveThread();
    int error = finish(shared_engine);
    PyEval_RestoreThread(state);
    callback_run_deferred();
    return result_of(error);
}

static PyObject *wait_for_all(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(args)) {
    return finish_work(engine_wait);
}

static PyObject *stop(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(args)) {
    return finish_work(engine_stop);
}

static PyMethodDef methods[] = {
    {"start", start, METH_VARARGS, "start(workers): from now on, work runs on that many threads."},
    {"wait", wait_for_all, METH_NOARGS, "Waits for all work and its callbacks."},
    {"stop", stop, METH_NOARGS, "Finishes all work and joins the workers."},
    {0},
};

static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "dependency_engine", .m_size = -1,
                                 .m_methods = methods};

// Workers must not call into an interpreter that is finalizing.
static bool stop_at_exit(PyObject *module) {
    PyObject *registry = PyImport_ImportModule("atexit");
    PyObject *function = registry ? PyObject_GetAttrString(module, "stop") : NULL;
    PyObject *result = function ? PyObject_CallMethod(registry, "register", "O", function) : NULL;
    bool registered = result != NULL;
    Py_XDECREF(result);
    Py_XDECREF(function);
    Py_XDECREF(registry);
    return registered;
}

PyMODINIT_FUNC PyInit_dependency_engine(void) {
#if PY_VERSION_HEX < 0x03070000
    PyEval_InitThreads();
#endif
    if (!shared_engine && !(shared_engine = engine_create()))
        return PyErr_NoMemory();
    if (PyType_Ready(&array_type) < 0 || PyType_Ready(&executor_type) < 0)
        return NULL;
    PyObject *module = PyModule_Create(&definition);
    if (module &&
        (PyObject_SetAttrString(module, "Array", (PyObject *)&array_type) < 0 ||
         PyObject_SetAttrString(module, "Executor", (PyObject *)&executor_type) < 0 || !stop_at_exit(module)))
        Py_CLEAR(module);
    return module;
}
