// The Array type, whose finalizer frees the native array.
//
// The bug: the finalizer leaves the handle set, and a finalized object can still be reached, from gc.garbage
// or from another finalizer in its cycle. With -DFIXED or -DFIXED_HANDLE, it clears the handle, and every use
// checks it.
#include "extension.h"

#include <structmember.h>

#if defined(FIXED) && !defined(FIXED_HANDLE)
#define FIXED_HANDLE
#endif

typedef struct {
    PyObject ob_base;
    struct array *handle;
    PyObject *gradient;
} ArrayObject;

struct array *array_handle(PyObject *array, const struct array *like) {
    struct array *handle = ((ArrayObject *)array)->handle;
#ifdef FIXED_HANDLE
    if (!handle) {
        PyErr_SetString(PyExc_ReferenceError, "the array has been finalized");
        return NULL;
    }
#endif
    if (like && array_length(handle) != array_length(like)) {
        PyErr_Format(PyExc_ValueError, "lengths differ: %zu and %zu", array_length(like),
                     array_length(handle));
        return NULL;
    }
    return handle;
}

static void array_finalize(ArrayObject *self) {
    struct array *handle = self->handle;
#ifdef FIXED_HANDLE
    self->handle = NULL;
#endif
    array_free(handle);
}

static PyObject *array_new(PyTypeObject *type, PyObject *args, PyObject *keywords) {
    Py_ssize_t length;
    double fill = 0;
    if (!PyArg_ParseTupleAndKeywords(args, keywords, "n|d", (char *[]){"length", "fill", NULL}, &length,
                                     &fill))
        return NULL;
    if (length < 1)
        return PyErr_Format(PyExc_ValueError, "the length must be positive, not %zd", length);
    struct array *handle = array_create(shared_engine, length, fill);
    if (!handle)
        return PyErr_NoMemory();
    ArrayObject *self = (ArrayObject *)type->tp_alloc(type, 0);
    if (self)
        self->handle = handle;
    else
        array_free(handle);
    return (PyObject *)self;
}

static int array_traverse(ArrayObject *self, visitproc visit, void *arg) {
    Py_VISIT(self->gradient);
    return 0;
}

static int array_clear(ArrayObject *self) {
    Py_CLEAR(self->gradient);
    return 0;
}

static void array_dealloc(PyObject *self) {
    if (PyObject_CallFinalizerFromDealloc(self) < 0)
        return;
    PyObject_GC_UnTrack(self);
    array_clear((ArrayObject *)self);
    Py_TYPE(self)->tp_free(self);
}

static PyObject *array_tolist(PyObject *self, PyObject *Py_UNUSED(args)) {
    struct array *handle = array_handle(self, NULL);
    if (!handle)
        return NULL;
    size_t length = array_length(handle);
    double *values = PyMem_Calloc(length, sizeof *values);
    if (!values)
        return PyErr_NoMemory();
    PyThreadState *state = PyEval_SaveThread();
    array_read(handle, values);
    PyEval_RestoreThread(state);

    PyObject *list = PyList_New(0);
    for (size_t i = 0; list && i < length; i++) {
        PyObject *value = PyFloat_FromDouble(values[i]);
        if (!value || PyList_Append(list, value) < 0)
            Py_CLEAR(list);
        Py_XDECREF(value);
    }
    PyMem_Free(values);
    return list;
}

static PyObject *array_repr(PyObject *self) {
    PyObject *values = array_tolist(self, NULL);
    PyObject *text = values ? PyUnicode_FromFormat("Array(%R)", values) : NULL;
    Py_XDECREF(values);
    return text;
}

static PyObject *array_add_method(PyObject *self, PyObject *args) {
    PyObject *other, *on_done = Py_None;
    struct array *target, *source;
    struct completion *completion;
    if (!PyArg_ParseTuple(args, "O!|O", &array_type, &other, &on_done) ||
        !(target = array_handle(self, NULL)) || !(source = array_handle(other, target)) ||
        !callback_create(on_done, &completion))
        return NULL;
    return callback_pushed(array_add(target, source, completion), completion);
}

static PyMethodDef array_methods[] = {
    {"add", array_add_method, METH_VARARGS, "add(other, on_done=None): pushes self += other."},
    {"tolist", array_tolist, METH_NOARGS, "Waits for the pushed writes, and returns the values."},
    {0},
};

PyTypeObject array_type = {
    .ob_base = {PyObject_HEAD_INIT(NULL) 0},
    .tp_name = "dependency_engine.Array",
    .tp_doc = "Array(length, fill=0.0): floats whose arithmetic runs on the engine.",
    .tp_basicsize = sizeof(ArrayObject),
    .tp_flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_HAVE_GC | Py_TPFLAGS_HAVE_FINALIZE,
    .tp_new = array_new,
    .tp_finalize = (destructor)array_finalize,
    .tp_dealloc = array_dealloc,
    .tp_traverse = (traverseproc)array_traverse,
    .tp_clear = (inquiry)array_clear,
    .tp_repr = array_repr,
    .tp_methods = array_methods,
    .tp_members = (PyMemberDef[]){{"gradient", T_OBJECT, offsetof(ArrayObject, gradient), 0, NULL}, {0}},
};
