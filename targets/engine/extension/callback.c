// Completions that call into Python from the engine's workers.
#include "extension.h"

#include <stdatomic.h>

struct callback {
    struct completion completion;
    PyObject *callable;
    PyInterpreterState *interpreter;
    struct callback *next_deferred;
};

static _Atomic(struct callback *) deferred;

static void callback_free(struct callback *callback) {
    Py_DECREF(callback->callable);
    free(callback);
}

static void call_and_free(struct callback *callback) {
    // Without workers this can run inside a deallocator, while an exception is on its way.
    PyObject *type, *value, *traceback;
    PyErr_Fetch(&type, &value, &traceback);
    PyObject *result = PyObject_CallObject(callback->callable, NULL);
    if (!result)
        PyErr_WriteUnraisable(callback->callable);
    Py_XDECREF(result);
    callback_free(callback);
    PyErr_Restore(type, value, traceback);
}

// NULL if memory is short, where PyGILState_Ensure would abort.
static PyThreadState *new_thread_state(PyInterpreterState *interpreter) {
#if PY_MINOR_VERSION == 11
    // This version's PyThreadState_New makes the same two calls, without the check between them.
    extern void _PyThreadState_SetCurrent(PyThreadState *);
    PyThreadState *state = _PyThreadState_Prealloc(interpreter);
    if (state)
        _PyThreadState_SetCurrent(state);
    return state;
#else
    return PyThreadState_New(interpreter);
#endif
}

static void fire(struct completion *completion) {
    struct callback *callback = (struct callback *)completion;
    if (PyGILState_GetThisThreadState()) {
        PyGILState_STATE held = PyGILState_Ensure();
        call_and_free(callback);
        PyGILState_Release(held);
        return;
    }
    PyThreadState *state = new_thread_state(callback->interpreter);
    if (!state) {
        callback->next_deferred = atomic_load(&deferred);
        while (!atomic_compare_exchange_weak(&deferred, &callback->next_deferred, callback))
            continue;
        return;
    }
    PyEval_RestoreThread(state);
    call_and_free(callback);
    PyThreadState_Clear(state);
    PyThreadState_DeleteCurrent();
}

void callback_run_deferred(void) {
    for (struct callback *callback = atomic_exchange(&deferred, NULL), *next; callback; callback = next) {
        next = callback->next_deferred;
        call_and_free(callback);
    }
}

bool callback_create(PyObject *callable, struct completion **completion) {
    *completion = NULL;
    if (callable == Py_None)
        return true;
    if (!PyCallable_Check(callable)) {
        PyErr_Format(PyExc_TypeError, "on_done must be callable, not %s", Py_TYPE(callable)->tp_name);
        return false;
    }
    struct callback *callback = malloc(sizeof *callback);
    if (!callback) {
        PyErr_NoMemory();
        return false;
    }
    Py_INCREF(callable);
    *callback = (struct callback){{fire}, callable, PyThreadState_Get()->interp, NULL};
    *completion = &callback->completion;
    return true;
}

PyObject *callback_pushed(bool pushed, struct completion *completion) {
    if (pushed)
        Py_RETURN_NONE;
    if (completion)
        callback_free((struct callback *)completion);
    return PyErr_NoMemory();
}
