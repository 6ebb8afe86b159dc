// The Executor type. Dropping one asks the engine to delete its operator.
#include "extension.h"

typedef struct {
    PyObject ob_base;
    struct executor *executor;
} ExecutorObject;

static PyObject *executor_new(PyTypeObject *type, PyObject *args, PyObject *keywords) {
    PyObject *arrays[3];
    struct array *input, *weight, *output;
    if (!PyArg_ParseTupleAndKeywords(args, keywords, "O!O!O!", (char *[]){"input", "weight", "output", NULL},
                                     &array_type, &arrays[0], &array_type, &arrays[1], &array_type,
                                     &arrays[2]) ||
        !(input = array_handle(arrays[0], NULL)) || !(weight = array_handle(arrays[1], input)) ||
        !(output = array_handle(arrays[2], input)))
        return NULL;
    ExecutorObject *self = (ExecutorObject *)type->tp_alloc(type, 0);
    if (self && !(self->executor = executor_bind(input, weight, output))) {
        Py_DECREF(self);
        return PyErr_NoMemory();
    }
    return (PyObject *)self;
}

static void executor_dealloc(ExecutorObject *self) {
    if (self->executor)
        executor_free(self->executor);
    Py_TYPE(self)->tp_free(self);
}

static PyObject *forward(PyObject *self, PyObject *args) {
    PyObject *on_done = Py_None;
    struct completion *completion;
    if (!PyArg_ParseTuple(args, "|O", &on_done) || !callback_create(on_done, &completion))
        return NULL;
    return callback_pushed(executor_forward(((ExecutorObject *)self)->executor, completion), completion);
}

PyTypeObject executor_type = {
    .ob_base = {PyObject_HEAD_INIT(NULL) 0},
    .tp_name = "dependency_engine.Executor",
    .tp_doc = "Executor(input, weight, output): computes output = input * weight on each forward().",
    .tp_basicsize = sizeof(ExecutorObject),
    .tp_flags = Py_TPFLAGS_DEFAULT,
    .tp_new = executor_new,
    .tp_dealloc = (destructor)executor_dealloc,
    .tp_methods =
        (PyMethodDef[]){{"forward", forward, METH_VARARGS, "forward(on_done=None): pushes a run."}, {0}},
};
