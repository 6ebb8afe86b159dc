// What the files of the extension dependency_engine share. Callers hold the GIL.
#ifndef SPECIMEN_EXTENSION_H
#define SPECIMEN_EXTENSION_H

#include <Python.h>

#include "../array.h"

// Made at import and never freed, as arrays may outlive the module.
extern struct engine *shared_engine;
extern PyTypeObject array_type, executor_type;

// The handle of an Array, borrowed. NULL with an exception if it has none, or its length is not `like`'s.
// `like` may be NULL.
struct array *array_handle(PyObject *array, const struct array *like);

// Makes a completion that calls `callable` with no arguments, or NULL for None. False with an exception.
bool callback_create(PyObject *callable, struct completion **completion);
// The result of a method that pushed: None, or else MemoryError, and the completion is freed.
PyObject *callback_pushed(bool pushed, struct completion *completion);
// Makes the calls that a worker had no memory to make.
void callback_run_deferred(void);

#endif
