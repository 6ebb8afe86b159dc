// An extension as a user might have it, with a free list that needs a lock and an allocation that needs a
// check. With -DFIXED it has both.
#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include <pthread.h>

#ifdef FIXED
enum { IS_FIXED = 1 };
#else
enum { IS_FIXED = 0 };
#endif
enum { BLOCK_COUNT = 16 };

static union block {
    union block *next;
    long value;
} blocks[BLOCK_COUNT], *free_list;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

__attribute__((noinline)) static union block *slab_take(void) {
    if (IS_FIXED)
        pthread_mutex_lock(&lock);
    union block *block = free_list;
    if (block)
        free_list = block->next;
    if (IS_FIXED)
        pthread_mutex_unlock(&lock);
    return block;
}

__attribute__((noinline)) static void slab_give(union block *block) {
    if (IS_FIXED)
        pthread_mutex_lock(&lock);
    block->next = free_list;
    free_list = block;
    if (IS_FIXED)
        pthread_mutex_unlock(&lock);
}

// Squares a number in two blocks of scratch space, without the GIL.
static PyObject *square(PyObject *module, PyObject *number) {
    (void)module;
    long value = PyLong_AsLong(number);
    if (value == -1 && PyErr_Occurred())
        return NULL;
    PyThreadState *state = PyEval_SaveThread();
    union block *factors[2];
    for (int i = 0; i < 2; i++)
        if ((factors[i] = slab_take()))
            factors[i]->value = value;
    long product = 1;
    for (int i = 0; i < 2; i++) {
        product *= factors[i] ? factors[i]->value : value;
        if (factors[i])
            slab_give(factors[i]);
    }
    PyEval_RestoreThread(state);
    return PyLong_FromLong(product);
}

static PyObject *reverse(PyObject *module, PyObject *arguments) {
    (void)module;
    const char *bytes;
    Py_ssize_t size;
    if (!PyArg_ParseTuple(arguments, "y#", &bytes, &size))
        return NULL;
    char *copy = PyMem_Malloc((size_t)size);
    if (IS_FIXED && !copy)
        return PyErr_NoMemory();
    for (Py_ssize_t i = 0; i < size; i++)
        copy[i] = bytes[size - 1 - i];
    PyObject *result = PyBytes_FromStringAndSize(copy, size);
    PyMem_Free(copy);
    return result;
}

static PyMethodDef methods[] = {
    {"square", square, METH_O, NULL}, {"reverse", reverse, METH_VARARGS, NULL}, {0}};
static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "slab", NULL, -1, methods};

PyMODINIT_FUNC PyInit_slab(void) {
    for (int i = 0; i < BLOCK_COUNT; i++)
        slab_give(&blocks[i]);
    return PyModule_Create(&definition);
}
