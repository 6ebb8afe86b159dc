// Containers of one item, each of which breaks one of the collector's rules.
#include "flawed.h"

struct cell {
    PyObject_HEAD PyObject *item;
};

static PyObject *cell_new(PyTypeObject *type, PyObject *arguments, PyObject *keywords) {
    (void)keywords;
    PyObject *item;
    struct cell *cell =
        PyArg_ParseTuple(arguments, "O", &item) ? (struct cell *)type->tp_alloc(type, 0) : NULL;
    if (cell) {
        Py_INCREF(item);
        cell->item = item;
    }
    return (PyObject *)cell;
}

static int cell_traverse(PyObject *self, visitproc visit, void *arg) {
    Py_VISIT(((struct cell *)self)->item);
    return 0;
}

static int cell_clear(PyObject *self) {
    Py_CLEAR(((struct cell *)self)->item);
    return 0;
}

static void cell_dealloc(PyObject *self) {
    PyObject_GC_UnTrack(self);
    cell_clear(self);
    PyObject_GC_Del(self);
}

// tp_alloc has tracked it already.
static PyObject *new_tracked_twice(PyTypeObject *type, PyObject *arguments, PyObject *keywords) {
    PyObject *cell = cell_new(type, arguments, keywords);
    if (cell && !IS_FIXED)
        PyObject_GC_Track(cell);
    return cell;
}

// Releasing the item can run a finalizer, and so a collection.
static void dealloc_while_tracked(PyObject *self) {
    if (IS_FIXED)
        PyObject_GC_UnTrack(self);
    cell_clear(self);
    cell_dealloc(self);
}

// Frees the memory behind the collector's back, and leaves its list leading there.
static void dealloc_unlisted(PyObject *self) {
    if (IS_FIXED) {
        cell_dealloc(self);
        return;
    }
    cell_clear(self);
    PyObject_Free((char *)self - (PY_VERSION_HEX < 0x03080000 ? 3 : 2) * sizeof(void *));
}

// Writes just before the object, where the collector keeps its links.
static PyObject *new_with_broken_link(PyTypeObject *type, PyObject *arguments, PyObject *keywords) {
    PyObject *cell = cell_new(type, arguments, keywords);
    if (cell && !IS_FIXED)
        ((void **)cell)[-1] = cell;
    return cell;
}

static int traverse_twice(PyObject *self, visitproc visit, void *arg) {
    if (!IS_FIXED)
        Py_VISIT(((struct cell *)self)->item);
    return cell_traverse(self, visit, arg);
}

#define CELL_TYPE(name, make, traverse, dealloc)                                                     \
    &(PyTypeObject) {                                                                                \
        .ob_base = PyVarObject_HEAD_INIT(NULL, 0).tp_name = "flawed." name,                          \
        .tp_basicsize = sizeof(struct cell), .tp_flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_HAVE_GC,    \
        .tp_new = (make), .tp_traverse = (traverse), .tp_clear = cell_clear, .tp_dealloc = (dealloc) \
    }

PyTypeObject *collector_types[] = {
    CELL_TYPE("TrackedTwice", new_tracked_twice, cell_traverse, cell_dealloc),
    CELL_TYPE("DiesTracked", cell_new, cell_traverse, dealloc_while_tracked),
    CELL_TYPE("LeftInList", cell_new, cell_traverse, dealloc_unlisted),
    CELL_TYPE("BreaksLink", new_with_broken_link, cell_traverse, cell_dealloc),
    CELL_TYPE("Overcounts", cell_new, traverse_twice, cell_dealloc),
    NULL,
};
