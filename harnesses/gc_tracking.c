// Threads build, link, drop and collect containers, while the runtime checks the collector's lists. They live
// on the sampling heap, among batches from its loader thread, or with --target=cpython on CPython's own.
#include "objects.h"

PyMODINIT_FUNC PyInit_sampling_heap(void);

static PyObject *containers, *loaders;
static PyObject *collect_now, *is_tracked, *get_referents, *start, *stop, *loader_type;

void jostle_harness_setup(void) {
    if (!targets_cpython()) {
        PyObject *module = import_linked("sampling_heap", PyInit_sampling_heap);
        start = evaluate(module, "start");
        stop = evaluate(module, "stop");
        loader_type = evaluate(module, "Loader");
    }
    PyObject *gc = jostle_import("gc");
    collect_now = evaluate(gc, "collect");
    is_tracked = evaluate(gc, "is_tracked");
    get_referents = evaluate(gc, "get_referents");
    containers = shelf_create();
    loaders = shelf_create();
}

static void create(void) {
    unsigned kind = jostle_choose(4);
    PyObject *inner = kind >= 2 ? shelf_take(containers) : NULL;
    shelf_put(containers, kind == 0   ? PyList_New(0)
                          : !inner    ? PyDict_New()
                          : kind == 2 ? PyTuple_Pack(1, inner)
                                      : PyCell_New(inner));
    Py_XDECREF(inner);
}

static bool tracks(PyObject *object) {
    PyObject *answer = PyObject_CallFunctionObjArgs(is_tracked, object, NULL);
    return discard(answer) && answer == Py_True;
}

static void link_two(void) {
    PyObject *outer = shelf_take(containers), *inner = shelf_take(containers);
    if (outer && inner && PyList_Check(outer))
        PyList_Append(outer, inner);
    else if (outer && inner && PyCell_Check(outer))
        PyCell_Set(outer, inner);
    // A dictionary may go untracked, but only until it holds something that can be part of a cycle.
    else if (outer && inner && PyDict_Check(outer) && PyDict_SetItem(outer, Py_None, inner) == 0 &&
             PyList_Check(inner) && !tracks(outer) && !PyErr_Occurred())
        jostle_fail("gc-untracked-container", "a dictionary that holds a list is not tracked");
    Py_XDECREF(outer);
    Py_XDECREF(inner);
}

static void drop(void) {
    shelf_drop(containers);
}

static void collect(void) {
    discard(PyObject_CallFunction(collect_now, "I", jostle_choose(3)));
}

static void traverse(void) {
    PyObject *object = shelf_take(containers);
    if (object)
        discard(PyObject_CallFunctionObjArgs(get_referents, object, NULL));
    Py_XDECREF(object);
}

static void start_loader(void) {
    shelf_put(loaders, PyObject_CallFunction(loader_type, "ii", (int)jostle_integer(1, 6), 2));
}

static void take_batch(void) {
    PyObject *loader = shelf_take(loaders);
    if (loader)
        shelf_put(containers, PyIter_Next(loader));
    Py_XDECREF(loader);
}

void jostle_harness(void) {
    enum { THREADS = 2, OF_THE_SPECIMEN = 2 };
    static const struct jostle_operation operations[] = {
        JOSTLE_OPERATION(create),    JOSTLE_OPERATION(link_two), JOSTLE_OPERATION(drop),
        JOSTLE_OPERATION(collect),   JOSTLE_OPERATION(traverse), JOSTLE_OPERATION(start_loader),
        JOSTLE_OPERATION(take_batch)};
    if (start && !discard(PyObject_CallObject(start, NULL)))
        return;
    jostle_operations(operations, COUNT_OF(operations) - (start ? 0 : OF_THE_SPECIMEN), THREADS);
    shelf_clear(containers);
    shelf_clear(loaders);
    if (stop)
        discard(PyObject_CallObject(stop, NULL));
}
