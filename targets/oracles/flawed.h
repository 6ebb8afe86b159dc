// One small bug for each of Jostle's oracles. -DFIXED builds the twin of each.
#pragma once

#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include <stdbool.h>

#ifdef FIXED
#define IS_FIXED true
#else
#define IS_FIXED false
#endif

// Keeps a helper on the stack under its own name, and its callers' bugs from being optimized away.
#define APART __attribute__((noinline, optnone))

#define FUNCTION(name)                                              \
    static PyObject *name(__attribute__((unused)) PyObject *module, \
                          __attribute__((unused)) PyObject *argument)
#define NO_ARGUMENT(name) {#name, name, METH_NOARGS, NULL}
#define ONE_ARGUMENT(name) {#name, name, METH_O, NULL}

extern PyMethodDef memory_functions[], api_functions[], handler_functions[], pool_functions[],
    race_functions[];
extern PyTypeObject *collector_types[], shelf_type;
