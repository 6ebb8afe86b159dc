/* Two functions that each forget to check an allocation, and crash in the same helper. */
#include <Python.h>
__attribute__((noinline)) static void fill(void *volatile *cell) {
    *cell = NULL;
}
static PyObject *left(PyObject *m, PyObject *unused) {
    void *cell = PyMem_Malloc(8);
    fill(cell);
    PyMem_Free(cell);
    Py_RETURN_NONE;
}
static PyObject *right(PyObject *m, PyObject *unused) {
    void *cell = PyMem_Malloc(16);
    fill(cell);
    PyMem_Free(cell);
    Py_RETURN_NONE;
}
static PyMethodDef methods[] = {{"left", left, METH_NOARGS}, {"right", right, METH_NOARGS}, {NULL}};
static PyModuleDef def = {PyModuleDef_HEAD_INIT, "twins", NULL, 0, methods};
PyMODINIT_FUNC PyInit_twins(void) {
    return PyModuleDef_Init(&def);
}
