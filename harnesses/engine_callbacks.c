// Threads push work to the dependency engine and drop its operators, while its workers call back into Python.
// Each callback must fire exactly once.
#include "objects.h"

#include <stdatomic.h>

PyMODINIT_FUNC PyInit_dependency_engine(void);

enum { THREADS = 2, WORKERS = 2, LENGTH = 2 };

static PyObject *arrays, *executors, *on_done;
static PyObject *array_type, *executor_type, *add_to, *to_list, *run_forward, *start, *wait_for_all, *stop;
static atomic_int callbacks_owed;

static PyObject *count_callback(PyObject *Py_UNUSED(self), PyObject *Py_UNUSED(arguments)) {
    callbacks_owed--;
    Py_RETURN_NONE;
}

void jostle_harness_setup(void) {
    static PyMethodDef callback = {"on_done", count_callback, METH_NOARGS, NULL};
    PyObject *module = import_linked("dependency_engine", PyInit_dependency_engine);
    array_type = evaluate(module, "Array");
    executor_type = evaluate(module, "Executor");
    add_to = evaluate(module, "Array.add");
    to_list = evaluate(module, "Array.tolist");
    run_forward = evaluate(module, "Executor.forward");
    start = evaluate(module, "start");
    wait_for_all = evaluate(module, "wait");
    stop = evaluate(module, "stop");
    on_done = PyCFunction_New(&callback, NULL);
    arrays = shelf_create();
    executors = shelf_create();
}

static void create_array(void) {
    shelf_put(arrays, PyObject_CallFunction(array_type, "id", LENGTH, 1.0));
}

static void bind_executor(void) {
    PyObject *input = shelf_take(arrays), *weight = shelf_take(arrays), *output = shelf_take(arrays);
    if (input && weight && output)
        shelf_put(executors, PyObject_CallFunctionObjArgs(executor_type, input, weight, output, NULL));
    Py_XDECREF(input);
    Py_XDECREF(weight);
    Py_XDECREF(output);
}

// Calls method(self, [operand,] callback), with or without a callback.
static void push(PyObject *method, PyObject *self, PyObject *operand) {
    PyObject *callback = jostle_choose(2) ? on_done : Py_None;
    if (discard(operand ? PyObject_CallFunctionObjArgs(method, self, operand, callback, NULL)
                        : PyObject_CallFunctionObjArgs(method, self, callback, NULL)))
        callbacks_owed += callback == on_done;
}

static void forward(void) {
    PyObject *executor = shelf_take(executors);
    if (executor)
        push(run_forward, executor, NULL);
    Py_XDECREF(executor);
}

static void add(void) {
    PyObject *target = shelf_take(arrays), *source = shelf_take(arrays);
    if (target && source)
        push(add_to, target, source);
    Py_XDECREF(target);
    Py_XDECREF(source);
}

static void read_array(void) {
    PyObject *array = shelf_take(arrays);
    if (array)
        discard(PyObject_CallFunctionObjArgs(to_list, array, NULL));
    Py_XDECREF(array);
}

static void drop_executor(void) {
    shelf_drop(executors);
}

static void wait_for_work(void) {
    discard(PyObject_CallObject(wait_for_all, NULL));
}

void jostle_harness(void) {
    static const struct jostle_operation operations[] = {
        JOSTLE_OPERATION(create_array), JOSTLE_OPERATION(bind_executor), JOSTLE_OPERATION(forward),
        JOSTLE_OPERATION(add),          JOSTLE_OPERATION(read_array),    JOSTLE_OPERATION(drop_executor),
        JOSTLE_OPERATION(wait_for_work)};
    if (!discard(PyObject_CallFunction(start, "i", WORKERS)))
        return;
    jostle_operations(operations, COUNT_OF(operations), THREADS);
    shelf_clear(executors);
    shelf_clear(arrays);
    JOSTLE_CHECK(discard(PyObject_CallObject(stop, NULL)));
    JOSTLE_CHECK(callbacks_owed == 0);
}
