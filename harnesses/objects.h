// What the harnesses that work on Python objects share. Callers hold the GIL.
#pragma once

#include <Python.h>

#include <jostle/harness.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

// For the set-up. They give up on failure, and their results live for ever.
PyObject *import_linked(const char *name, PyObject *(*initialize)(void));
// The value of an expression, among the names of a module.
PyObject *evaluate(PyObject *module, const char *expression);
void define(PyObject *module, const char *source);
// Whether --target=cpython asks to leave the specimen out.
bool targets_cpython(void);

// A shelf is a few slots that all threads share. Each of these draws the slot from the tape.
PyObject *shelf_create(void);
// A new reference to the object in the slot, or in the next that has one. NULL if the shelf is empty.
PyObject *shelf_take(PyObject *shelf);
// Steals the object, and drops the one that was there. Does nothing with NULL, as after a failed call.
void shelf_put(PyObject *shelf, PyObject *object);
void shelf_drop(PyObject *shelf);

void shelf_clear(PyObject *shelf);
// Drops a call's result, and tells whether there was one.
bool discard(PyObject *result);
