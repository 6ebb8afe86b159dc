// The extension autograd: a Scalar that remembers how it was computed.
#include <Python.h>

#include "graph.h"

typedef struct {
    PyObject ob_base;
    struct node *node;
} ScalarObject;

static PyTypeObject scalar_type;

static struct node *node_of(PyObject *scalar) {
    return ((ScalarObject *)scalar)->node;
}

// Steals the node, which is NULL if making it failed.
static PyObject *wrap(struct node *node) {
    if (!node)
        return PyErr_NoMemory();
    ScalarObject *self = PyObject_New(ScalarObject, &scalar_type);
    if (self)
        self->node = node;
    else
        node_release(node);
    return (PyObject *)self;
}

static PyObject *scalar_new(PyTypeObject *Py_UNUSED(type), PyObject *args, PyObject *keywords) {
    double value;
    if (!PyArg_ParseTupleAndKeywords(args, keywords, "d", (char *[]){"value", NULL}, &value))
        return NULL;
    return wrap(node_leaf(value));
}

static void scalar_dealloc(PyObject *self) {
    node_release(node_of(self));
    Py_TYPE(self)->tp_free(self);
}

static PyObject *combine(struct node *(*operation)(struct node *, struct node *), PyObject *left,
                         PyObject *right) {
    if (Py_TYPE(left) != &scalar_type || Py_TYPE(right) != &scalar_type)
        Py_RETURN_NOTIMPLEMENTED;
    return wrap(operation(node_of(left), node_of(right)));
}

static PyObject *scalar_add(PyObject *left, PyObject *right) {
    return combine(node_add, left, right);
}

static PyObject *scalar_multiply(PyObject *left, PyObject *right) {
    return combine(node_multiply, left, right);
}

static PyObject *scalar_backward(PyObject *self, PyObject *Py_UNUSED(args)) {
    node_backward(node_of(self));
    Py_RETURN_NONE;
}

static PyObject *scalar_value(PyObject *self, void *Py_UNUSED(closure)) {
    return PyFloat_FromDouble(node_value(node_of(self)));
}

static PyObject *scalar_gradient(PyObject *self, void *Py_UNUSED(closure)) {
    return PyFloat_FromDouble(node_gradient(node_of(self)));
}

static PyTypeObject scalar_type = {
    .ob_base = {PyObject_HEAD_INIT(NULL) 0},
    .tp_name = "autograd.Scalar",
    .tp_doc = "Scalar(value): a number that supports +, * and differentiation.",
    .tp_basicsize = sizeof(ScalarObject),
    .tp_flags = Py_TPFLAGS_DEFAULT,
    .tp_new = scalar_new,
    .tp_dealloc = scalar_dealloc,
    .tp_as_number = &(PyNumberMethods){.nb_add = scalar_add, .nb_multiply = scalar_multiply},
    .tp_methods = (PyMethodDef[]){{"backward", scalar_backward, METH_NOARGS, "Computes the gradients."}, {0}},
    .tp_getset = (PyGetSetDef[]){{.name = "value", .get = scalar_value},
                                 {.name = "gradient", .get = scalar_gradient},
                                 {0}},
};

static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "autograd", .m_size = -1};

PyMODINIT_FUNC PyInit_autograd(void) {
    if (PyType_Ready(&scalar_type) < 0)
        return NULL;
    PyObject *module = PyModule_Create(&definition);
    if (module && PyObject_SetAttrString(module, "Scalar", (PyObject *)&scalar_type) < 0)
        Py_CLEAR(module);
    return module;
}
