// All knowledge of CPython lies in this folder. One binary serves every version, so it uses no Python header:
// it looks functions up by name, and finds private fields by experiment when the interpreter starts. What it
// cannot find stays switched off, and the supervisor says so. On a version newer than it knows, it does not
// even look.
#pragma once

#include "runtime/sched/sched.h"

// Before the interpreter starts: adds the `_jostle` module. `library` is a handle for dlsym(). Gives up if
// this is no CPython that we can drive.
void python_prepare(void *library);
// Once it has started, with the GIL held.
void python_attach(void);

// A thread calls PyMem_Malloc, PyObject_Malloc or one of their kin. This comes before the scheduling point.
DECLARE_HOOK(on_python_allocator_call, void, (struct thread * self));

// Whether the address is in the interpreter's evaluation loop.
bool python_evaluates_at(uintptr_t address);
// Tells the interpreter that the main thread's stack has changed.
void python_note_stack(uintptr_t bottom, size_t size);
