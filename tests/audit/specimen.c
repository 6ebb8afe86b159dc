// One bug for each verdict of an audit. With FIXED, a twin that has none.
#include <Python.h>
#include <stdatomic.h>

#ifdef FIXED
#define LOCKED(object, statements)     \
    Py_BEGIN_CRITICAL_SECTION(object); \
    statements;                        \
    Py_END_CRITICAL_SECTION()
#define SCRATCH
typedef atomic_long tally;
#else
#define LOCKED(object, statements) statements
#define SCRATCH static
typedef volatile long tally;
#endif

typedef struct {
    PyObject_HEAD PyObject *volatile item, *volatile label;
} Box;

static PyObject *box_new(PyTypeObject *type, PyObject *arguments, PyObject *keywords) {
    PyObject *first;
    Box *box = PyArg_ParseTuple(arguments, "U", &first) ? (Box *)type->tp_alloc(type, 0) : NULL;
    if (box && !(box->item = PyUnicode_FromFormat("item %U", first)))
        Py_CLEAR(box);
    return (PyObject *)box;
}

static void box_free(Box *box) {
    Py_XDECREF(box->item);
    Py_XDECREF(box->label);
    Py_TYPE(box)->tp_free(box);
}

// A changed object: the item is freed under get().
static PyObject *box_put(Box *box, PyObject *number) {
    long value = PyLong_AsLong(number);
    PyObject *old, *item = PyErr_Occurred() ? NULL : PyUnicode_FromFormat("item %ld", value);
    if (!item)
        return NULL;
    LOCKED(box, old = box->item; box->item = item);
    Py_DECREF(old);
    Py_RETURN_NONE;
}

static PyObject *box_get(Box *box, PyObject *unused) {
    PyObject *item;
    LOCKED(box, item = Py_NewRef(box->item));
    return item;
}

// An object that is only read: a cache that is published before it is filled.
static PyObject *fill_label(Box *box) {
    if (!box->label) {
        if (!(box->label = PyList_New(1)))
            return NULL;
        PyList_SET_ITEM(box->label, 0, Py_NewRef(Py_True));
    }
    return Py_NewRef(PyList_GET_ITEM(box->label, 0));
}

static PyObject *box_label(Box *box, PyObject *unused) {
    PyObject *label;
    LOCKED(box, label = fill_label(box));
    return label;
}

static PyMethodDef box_methods[] = {{"put", (PyCFunction)box_put, METH_O},
                                    {"get", (PyCFunction)box_get, METH_NOARGS},
                                    {"label", (PyCFunction)box_label, METH_NOARGS},
                                    {0}};
static PyTypeObject box_type = {PyVarObject_HEAD_INIT(NULL, 0) "specimen.Box", sizeof(Box), .tp_new = box_new,
                                .tp_dealloc = (destructor)box_free, .tp_methods = box_methods};

// No shared object: a static buffer gives a wrong answer.
static PyObject *total(PyObject *module, PyObject *unused) {
    SCRATCH volatile long sum;
    sum = 0;
    for (int i = 1; i <= 4; i++)
        sum = sum + i;
    return PyLong_FromLong(sum);
}

// A race that changes nothing that a caller sees.
static PyObject *ping(PyObject *module, PyObject *unused) {
    static tally pings;
    pings++;
    Py_RETURN_NONE;
}

// A failed allocation that is not checked.
static PyObject *pair(PyObject *module, PyObject *unused) {
    volatile char *block = PyMem_Malloc(64);
#ifdef FIXED
    if (!block)
        return PyErr_NoMemory();
#endif
    block[0] = 1;
    PyMem_Free((void *)block);
    Py_RETURN_NONE;
}

// No bug: it takes an address.
static PyObject *peek(PyObject *module, PyObject *address) {
    const char *byte = PyLong_AsVoidPtr(address);
    return PyErr_Occurred() ? NULL : PyLong_FromLong(byte ? *byte : 0);
}

// Only a test shows how to call it.
static PyObject *unlock(PyObject *module, PyObject *word) {
    if (!PyUnicode_Check(word) || PyUnicode_CompareWithASCIIString(word, "open sesame") != 0)
        return PyErr_Format(PyExc_TypeError, "no");
    Py_RETURN_NONE;
}

static PyMethodDef functions[] = {{"total", total, METH_NOARGS}, {"ping", ping, METH_NOARGS},
                                  {"pair", pair, METH_NOARGS},   {"peek", peek, METH_O},
                                  {"unlock", unlock, METH_O},    {0}};
// It does not declare that it can do without the GIL.
static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "specimen", NULL, -1, functions};

PyMODINIT_FUNC PyInit_specimen(void) {
    PyObject *module = PyModule_Create(&definition);
    if (module && PyModule_AddType(module, &box_type) < 0)
        Py_CLEAR(module);
    return module;
}
