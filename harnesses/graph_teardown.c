// Threads build graphs that share nodes, differentiate them and drop them, on stacks of the tape's choosing.
#include "objects.h"

PyMODINIT_FUNC PyInit_autograd(void);

enum { THREADS = 2, LONGEST_LOOP_BITS = 12 };

static PyObject *scalars, *scalar_type, *run_backward;

void jostle_harness_setup(void) {
    PyObject *module = import_linked("autograd", PyInit_autograd);
    scalar_type = evaluate(module, "Scalar");
    run_backward = evaluate(module, "Scalar.backward");
    scalars = shelf_create();
}

static void create(void) {
    shelf_put(scalars, PyObject_CallFunction(scalar_type, "d", 1.0));
}

static void apply(unsigned times) {
    binaryfunc function = jostle_choose(2) ? PyNumber_Multiply : PyNumber_Add;
    PyObject *result = shelf_take(scalars), *operand = shelf_take(scalars);
    for (; result && operand && times; times--) {
        PyObject *next = function(result, operand);
        Py_DECREF(result);
        result = next;
    }
    Py_XDECREF(operand);
    shelf_put(scalars, result);
}

static void combine(void) {
    apply(1);
}

static void loop(void) {
    apply(1u << jostle_integer(1, LONGEST_LOOP_BITS));
}

static void backward(void) {
    PyObject *scalar = shelf_take(scalars);
    if (scalar)
        discard(PyObject_CallFunctionObjArgs(run_backward, scalar, NULL));
    Py_XDECREF(scalar);
}

static void drop(void) {
    shelf_drop(scalars);
}

void jostle_harness(void) {
    static const struct jostle_operation operations[] = {JOSTLE_OPERATION(create), JOSTLE_OPERATION(combine),
                                                         JOSTLE_OPERATION(loop), JOSTLE_OPERATION(backward),
                                                         JOSTLE_OPERATION(drop)};
    jostle_operations(operations, COUNT_OF(operations), THREADS);
    shelf_clear(scalars);
}
