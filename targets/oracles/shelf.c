// An array of numbers that does not expect an index's __index__ to change it.
#include "flawed.h"

enum { SHELF_SIZE = 4 };

struct shelf {
    PyObject_HEAD long *numbers; // NULL once it is closed
};

static PyObject *shelf_new(PyTypeObject *type, PyObject *arguments, PyObject *keywords) {
    (void)arguments, (void)keywords;
    struct shelf *shelf = (struct shelf *)type->tp_alloc(type, 0);
    if (shelf && !(shelf->numbers = calloc(SHELF_SIZE, sizeof(long)))) {
        Py_DECREF(shelf);
        return PyErr_NoMemory();
    }
    return (PyObject *)shelf;
}

static void shelf_dealloc(PyObject *self) {
    free(((struct shelf *)self)->numbers);
    Py_TYPE(self)->tp_free(self);
}

static PyObject *shelf_get(PyObject *self, PyObject *position) {
    const struct shelf *shelf = (struct shelf *)self;
    if (!shelf->numbers)
        return PyErr_Format(PyExc_ValueError, "the shelf is closed");
    Py_ssize_t index = PyNumber_AsSsize_t(position, PyExc_IndexError);
    if (index == -1 && PyErr_Occurred())
        return NULL;
    if (index < 0 || index >= SHELF_SIZE || (IS_FIXED && !shelf->numbers))
        return PyErr_Format(PyExc_IndexError, "no such place on the shelf");
    return PyLong_FromLong(shelf->numbers[index]);
}

static PyObject *shelf_close(PyObject *self, PyObject *unused) {
    (void)unused;
    struct shelf *shelf = (struct shelf *)self;
    long *numbers = shelf->numbers;
    shelf->numbers = NULL;
    free(numbers);
    Py_RETURN_NONE;
}

static PyMethodDef methods[] = {
    {"get", shelf_get, METH_O, NULL}, {"close", shelf_close, METH_NOARGS, NULL}, {0}};

PyTypeObject shelf_type = {
    .ob_base = PyVarObject_HEAD_INIT(NULL, 0).tp_name = "flawed.Shelf",
    .tp_basicsize = sizeof(struct shelf),
    .tp_flags = Py_TPFLAGS_DEFAULT,
    .tp_new = shelf_new,
    .tp_dealloc = shelf_dealloc,
    .tp_methods = methods,
};
