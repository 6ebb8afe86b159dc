// The extension sampling_heap: start() and stop() a memory profile, and a Loader that yields Batch objects.
#include <Python.h>
#include <structmember.h>

#include "loader.h"
#include "object_hook.h"

#ifdef Py_GIL_DISABLED
#error "free-threaded CPython does not let objects live on another heap; use a build with the GIL"
#endif

static struct heap *shared_heap;

typedef struct {
    PyObject ob_base;
    struct batch *batch;
    PyObject *source;
} BatchObject;

static int batch_traverse(BatchObject *self, visitproc visit, void *arg) {
    Py_VISIT(self->source);
    return 0;
}

static int batch_clear(BatchObject *self) {
    Py_CLEAR(self->source);
    return 0;
}

static void batch_dealloc(BatchObject *self) {
    PyObject_GC_UnTrack(self);
    batch_clear(self);
    if (self->batch)
        batch_free(shared_heap, self->batch);
    PyObject_GC_Del(self);
}

static PyObject *batch_total(BatchObject *self, void *Py_UNUSED(closure)) {
    double total = 0;
    for (size_t i = 0; i < self->batch->count; i++)
        total += self->batch->values[i];
    return PyFloat_FromDouble(total);
}

static PyTypeObject batch_type = {
    .ob_base = {PyObject_HEAD_INIT(NULL) 0},
    .tp_name = "sampling_heap.Batch",
    .tp_basicsize = sizeof(BatchObject),
    .tp_flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_HAVE_GC,
    .tp_dealloc = (destructor)batch_dealloc,
    .tp_traverse = (traverseproc)batch_traverse,
    .tp_clear = (inquiry)batch_clear,
    .tp_getset = (PyGetSetDef[]){{.name = "total", .get = (getter)batch_total}, {0}},
    .tp_members = (PyMemberDef[]){{"source", T_OBJECT, offsetof(BatchObject, source), 0, NULL}, {0}},
};

typedef struct {
    PyObject ob_base;
    struct loader *loader;
} LoaderObject;

static PyObject *loader_new(PyTypeObject *type, PyObject *args, PyObject *keywords) {
    Py_ssize_t count, size;
    if (!PyArg_ParseTupleAndKeywords(args, keywords, "nn", (char *[]){"batches", "size", NULL}, &count,
                                     &size))
        return NULL;
    if (count < 0 || size < 1)
        return PyErr_Format(PyExc_ValueError, "cannot load %zd batches of %zd values", count, size);
    LoaderObject *self = (LoaderObject *)type->tp_alloc(type, 0);
    if (self && !(self->loader = loader_start(shared_heap, count, size))) {
        PyErr_SetFromErrno(PyExc_OSError);
        Py_CLEAR(self);
    }
    return (PyObject *)self;
}

static void loader_dealloc(LoaderObject *self) {
    if (self->loader)
        loader_stop(self->loader);
    Py_TYPE(self)->tp_free(self);
}

static PyObject *loader_iternext(LoaderObject *self) {
    // The wrapper comes first, so that a failed allocation loses no batch.
    BatchObject *result = PyObject_GC_New(BatchObject, &batch_type);
    if (!result)
        return NULL;
    Py_INCREF(self);
    result->source = (PyObject *)self;

    PyThreadState *state = PyEval_SaveThread();
    struct batch *batch = loader_next(self->loader);
    int error = errno;
    PyEval_RestoreThread(state);

    result->batch = batch;
    if (batch && batch->values) {
        PyObject_GC_Track(result);
        return (PyObject *)result;
    }
    if (batch)
        PyErr_Format(PyExc_MemoryError, "batch %zu: %s", batch->number, batch->error);
    else if (error)
        PyErr_NoMemory();
    Py_DECREF(result);
    return NULL;
}

static PyTypeObject loader_type = {
    .ob_base = {PyObject_HEAD_INIT(NULL) 0},
    .tp_name = "sampling_heap.Loader",
    .tp_doc = "Loader(batches, size): an iterator over batches of consecutive numbers.",
    .tp_basicsize = sizeof(LoaderObject),
    .tp_flags = Py_TPFLAGS_DEFAULT,
    .tp_new = loader_new,
    .tp_dealloc = (destructor)loader_dealloc,
    .tp_iter = PyObject_SelfIter,
    .tp_iternext = (iternextfunc)loader_iternext,
};

static PyObject *start(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(args)) {
    heap_take_samples(shared_heap);
    object_hook_start(shared_heap);
    Py_RETURN_NONE;
}

static PyObject *stop(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(args)) {
    object_hook_stop();
    return PyLong_FromSize_t(heap_take_samples(shared_heap));
}

static PyModuleDef definition = {
    PyModuleDef_HEAD_INIT,
    .m_name = "sampling_heap",
    .m_size = -1,
    .m_methods = (PyMethodDef[]){{"start", start, METH_NOARGS, "Starts a memory profile."},
                                 {"stop", stop, METH_NOARGS, "Ends it, and returns the number of samples."},
                                 {0}},
};

PyMODINIT_FUNC PyInit_sampling_heap(void) {
    if (!shared_heap && !(shared_heap = heap_create()))
        return PyErr_NoMemory();
    if (PyType_Ready(&batch_type) < 0 || PyType_Ready(&loader_type) < 0)
        return NULL;
    PyObject *module = PyModule_Create(&definition);
    if (module && PyObject_SetAttrString(module, "Loader", (PyObject *)&loader_type) < 0)
        Py_CLEAR(module);
    return module;
}
