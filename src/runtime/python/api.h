// The part of the C API that this folder calls, and what its files share.
#pragma once

#include "runtime/base/modules.h"
#include "runtime/python/python.h"

typedef struct object object;

struct allocator {
    void *context;
    void *(*malloc)(void *context, size_t size);
    void *(*calloc)(void *context, size_t count, size_t size);
    void *(*realloc)(void *context, void *block, size_t size);
    void (*free)(void *context, void *block);
};

// Every supported version has the first list. One of the second may be NULL.
// clang-format off
#define REQUIRED_API(ROW) \
    ROW(const char *, Py_GetVersion, (void)) \
    ROW(int, PyImport_AppendInittab, (const char *, object *(*)(void))) \
    ROW(object *, PyModuleDef_Init, (void *)) \
    ROW(int, PyArg_ParseTuple, (object *, const char *, ...)) \
    ROW(object *, Py_BuildValue, (const char *, ...)) \
    ROW(void, Py_DecRef, (object *)) \
    ROW(object *, Py_CompileStringExFlags, (const char *, const char *, int, void *, int)) \
    ROW(object *, PyEval_EvalCode, (object *, object *, object *)) \
    ROW(object *, PyEval_GetBuiltins, (void)) \
    ROW(object *, PyObject_CallObject, (object *, object *)) \
    ROW(object *, PyObject_CallFunction, (object *, const char *, ...)) \
    ROW(object *, PyDict_GetItemString, (object *, const char *)) \
    ROW(object *, PyList_GetItem, (object *, ssize_t)) \
    ROW(ssize_t, PyList_Size, (object *)) \
    ROW(long, PyLong_AsLong, (object *)) \
    ROW(void *, PyGILState_GetThisThreadState, (void)) \
    ROW(int, PyGILState_Check, (void)) \
    ROW(int, PyGILState_Ensure, (void)) \
    ROW(void *, PyEval_SaveThread, (void)) \
    ROW(void, PyEval_RestoreThread, (void *)) \
    ROW(void *, PyInterpreterState_Head, (void)) \
    ROW(void, PyMem_GetAllocator, (int, struct allocator *)) \
    ROW(void, PyMem_SetAllocator, (int, struct allocator *)) \
    ROW(void *, PyObject_Malloc, (size_t)) \
    ROW(void, PyObject_Free, (void *)) \
    ROW(void, PyObject_GC_UnTrack, (void *)) \
    ROW(void, PyObject_GC_Del, (void *)) \
    ROW(object *, _PyObject_GC_New, (object *)) \
    ROW(object *, _PyObject_GC_NewVar, (object *, ssize_t)) \
    ROW(void, PyType_Type, (void)) /* This and the next five are data, wanted for their addresses. */ \
    ROW(void, PyList_Type, (void)) \
    ROW(void, PyTuple_Type, (void)) \
    ROW(void, PyDict_Type, (void)) \
    ROW(void, PyFloat_Type, (void)) \
    ROW(void, PyLong_Type, (void)) \
    ROW(int, Py_AddPendingCall, (int (*)(void *), void *)) \
    ROW(void, PyErr_SetInterrupt, (void)) \
    ROW(int, PyErr_CheckSignals, (void)) \
    ROW(int, PyTraceBack_Print, (object *, object *)) \
    ROW(int, PyCode_Addr2Line, (object *, int)) \
    ROW(int, PyFrame_GetLineNumber, (void *))
#define OPTIONAL_API(ROW) \
    ROW(void, _PyEval_EvalFrameDefault, (void)) \
    ROW(void, PyEval_InitThreads, (void)) \
    ROW(int, Py_EnterRecursiveCall, (const char *)) \
    ROW(void, Py_LeaveRecursiveCall, (void)) \
    ROW(int, Py_IsFinalizing, (void)) \
    ROW(int, _Py_IsFinalizing, (void)) \
    ROW(int, PyUnstable_InterpreterFrame_GetLine, (void *)) \
    ROW(int, PyUnstable_ThreadState_SetStackProtection, (void *, void *, size_t)) \
    ROW(void, _Py_InitializeRecursionLimits, (void *)) \
    ROW(void, _Py_DecRefShared, (object *))
// clang-format on

#define API_FIELD(result, name, parameters) result(*name) parameters;
struct python {
    REQUIRED_API(API_FIELD)
    OPTIONAL_API(API_FIELD)
    uint32_t version; // 0x030B for 3.11
    bool free_threaded;
    bool has_known_layouts; // False on a newer version, whose private fields are left alone.
    size_t header_size;     // of every object; its last word is the type
    const struct module *module;
    char *main_state; // the main thread's PyThreadState
};
extern struct python py;

#define FIELD(type, base, offset) (*(type *)((char *)(base) + (offset)))

static inline object *type_of(const object *instance) {
    return FIELD(object *, instance, py.header_size - sizeof(void *));
}
static inline const char *type_name_of(const object *instance) {
    return FIELD(const char *, type_of(instance), py.header_size + sizeof(ssize_t));
}

// The two stretches of memory that hold the interpreter's state: its static data, and its PyInterpreterState.
struct region {
    char *start;
    size_t size;
};
enum { STATE_REGIONS = 2 };
struct region state_region(int index);

// Unless the user chose one, has the interpreter use an allocator that poisons freed memory.
void allocators_choose(void);
void allocators_hook(void);
// These are for an interpreter that has just started.
void locks_hook(void);
void free_lists_learn(void);
void recursion_learn(void);
