// Threads compute while a sampling profiler is on. The tape says where its signal arrives.
#include "objects.h"

PyMODINIT_FUNC PyInit_stack_sampler(void);

enum { THREADS = 2 };

static PyObject *vectors, *vector_type, *dot_product, *start, *stop, *values[3];

void jostle_harness_setup(void) {
    PyObject *module = import_linked("stack_sampler", PyInit_stack_sampler);
    vector_type = evaluate(module, "Vector");
    dot_product = evaluate(module, "Vector.dot");
    start = evaluate(module, "start");
    stop = evaluate(module, "stop");
    values[0] = evaluate(module, "(1.0,)");
    values[1] = evaluate(module, "(1.0,) * 4");
    values[2] = evaluate(module, "(1.0,) * 16");
    vectors = shelf_create();
}

static void create(void) {
    PyObject *numbers = values[jostle_choose(COUNT_OF(values))];
    shelf_put(vectors, PyObject_CallFunctionObjArgs(vector_type, numbers, NULL));
}

static void multiply(void) {
    PyObject *left = shelf_take(vectors), *right = shelf_take(vectors);
    if (left && right && !discard(PyObject_CallFunctionObjArgs(dot_product, left, right, NULL)) &&
        PyErr_ExceptionMatches(PyExc_ValueError))
        PyErr_Clear(); // Their lengths differ.
    Py_XDECREF(left);
    Py_XDECREF(right);
}

static void drop(void) {
    shelf_drop(vectors);
}

void jostle_harness(void) {
    static const struct jostle_operation operations[] = {JOSTLE_OPERATION(create), JOSTLE_OPERATION(multiply),
                                                         JOSTLE_OPERATION(drop)};
    if (!discard(PyObject_CallObject(start, NULL)))
        return;
    jostle_operations(operations, COUNT_OF(operations), THREADS);
    shelf_clear(vectors);
    discard(PyObject_CallObject(stop, NULL));
}
