// The extension stack_sampler: start() and stop() a CPU profile, and a Vector to spend the time in.
#include <Python.h>

#include "sampler.h"
#include "vector.h"

typedef struct {
    PyObject ob_base;
    struct vector vector;
} VectorObject;

static bool fill(struct vector *vector, PyObject *numbers) {
    if (!vector_create(vector, PyTuple_GET_SIZE(numbers))) {
        PyErr_SetFromErrno(PyExc_OSError);
        return false;
    }
    for (size_t i = 0; i < vector->count; i++) {
        vector->values[i] = PyFloat_AsDouble(PyTuple_GET_ITEM(numbers, i));
        if (PyErr_Occurred())
            return false;
    }
    return true;
}

static PyObject *vector_new(PyTypeObject *type, PyObject *args, PyObject *keywords) {
    PyObject *values;
    if (!PyArg_ParseTupleAndKeywords(args, keywords, "O", (char *[]){"values", NULL}, &values))
        return NULL;
    PyObject *numbers = PySequence_Tuple(values);
    if (!numbers)
        return NULL;
    VectorObject *self = (VectorObject *)type->tp_alloc(type, 0);
    if (self && !fill(&self->vector, numbers))
        Py_CLEAR(self);
    Py_DECREF(numbers);
    return (PyObject *)self;
}

static void vector_dealloc(VectorObject *self) {
    if (self->vector.values)
        vector_destroy(&self->vector);
    Py_TYPE(self)->tp_free(self);
}

static PyObject *dot(PyObject *self, PyObject *other) {
    if (Py_TYPE(other) != Py_TYPE(self))
        return PyErr_Format(PyExc_TypeError, "expected a Vector, not %s", Py_TYPE(other)->tp_name);
    const struct vector *left = &((VectorObject *)self)->vector, *right = &((VectorObject *)other)->vector;
    if (left->count != right->count)
        return PyErr_Format(PyExc_ValueError, "lengths differ: %zu and %zu", left->count, right->count);
    return PyFloat_FromDouble(vector_dot(left, right));
}

static PyTypeObject vector_type = {
    .ob_base = {PyObject_HEAD_INIT(NULL) 0},
    .tp_name = "stack_sampler.Vector",
    .tp_doc = "Vector(values): a fixed sequence of floats.",
    .tp_basicsize = sizeof(VectorObject),
    .tp_flags = Py_TPFLAGS_DEFAULT,
    .tp_new = vector_new,
    .tp_dealloc = (destructor)vector_dealloc,
    .tp_methods = (PyMethodDef[]){{"dot", dot, METH_O, "The dot product with another Vector."}, {0}},
};

static PyObject *start(PyObject *Py_UNUSED(module), PyObject *args) {
    long microseconds = 10000;
    if (!PyArg_ParseTuple(args, "|l", &microseconds))
        return NULL;
    if (!sampler_start(microseconds))
        return PyErr_SetFromErrno(PyExc_OSError);
    Py_RETURN_NONE;
}

static PyObject *stack_as_list(struct sample sample) {
    PyObject *stack = PyList_New(0);
    for (size_t i = 0; stack && i < sample.depth; i++) {
        PyObject *address = PyLong_FromSize_t(sample.addresses[i]);
        if (!address || PyList_Append(stack, address) < 0)
            Py_CLEAR(stack);
        Py_XDECREF(address);
    }
    return stack;
}

static PyObject *stop(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(args)) {
    sampler_stop();
    size_t count;
    const struct sample *samples = sampler_samples(&count);
    PyObject *stacks = PyList_New(0);
    for (size_t i = 0; stacks && i < count; i++) {
        PyObject *stack = stack_as_list(samples[i]);
        if (!stack || PyList_Append(stacks, stack) < 0)
            Py_CLEAR(stacks);
        Py_XDECREF(stack);
    }
    return stacks;
}

static PyModuleDef definition = {
    PyModuleDef_HEAD_INIT,
    .m_name = "stack_sampler",
    .m_size = -1,
    .m_methods =
        (PyMethodDef[]){{"start", start, METH_VARARGS, "start(microseconds=10000): starts a profile."},
                        {"stop", stop, METH_NOARGS, "Ends it, and returns lists of addresses."},
                        {0}},
};

PyMODINIT_FUNC PyInit_stack_sampler(void) {
    if (PyType_Ready(&vector_type) < 0)
        return NULL;
    PyObject *module = PyModule_Create(&definition);
    if (module && PyObject_SetAttrString(module, "Vector", (PyObject *)&vector_type) < 0)
        Py_CLEAR(module);
    return module;
}
