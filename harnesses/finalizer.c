// Threads put resources into cycles of objects whose finalizers look around, revive themselves or collect.
// The resources are the engine's arrays, or with --target=cpython CPython's own objects that have finalizers.
#include "objects.h"

PyMODINIT_FUNC PyInit_dependency_engine(void);

// A revived object waits for the thread that finalized it, and so for the end of that collection.
static const char source[] =
    "import _io, _thread, gc\n"
    "revived, repeats = {}, []\n"
    "class Holder:\n"
    "    action = finalized = 0\n"
    "    def __init__(self, action):\n"
    "        self.held, self.action = [], action\n"
    "    def __del__(self):\n"
    "        try:\n"
    "            if self.finalized: repeats.append(True)\n"
    "            self.finalized = True\n"
    "            if self.action == 1: repr(self.held)\n"
    "            if self.action == 2 and is_open: revived[_thread.get_ident()] = self\n"
    "            if self.action == 3: gc.collect(0)\n"
    "        except Exception:\n"
    "            pass\n"
    "def generator():\n"
    "    yield\n"
    "def cpython_resource(kind):\n"
    "    made = (generator, _io.StringIO, lambda: _io.BufferedRandom(_io.BytesIO()))[kind % 3]()\n"
    "    next(made, None)\n"
    "    return made\n"
    "def use(holder):\n"
    "    try: repr(holder.held)\n"
    "    except (ReferenceError, ValueError): pass\n"
    "def set_open(now):\n"
    "    global is_open\n"
    "    is_open = now\n"
    "    revived.clear()\n";

static PyObject *holders, *repeats;
static PyObject *holder_type, *make_resource, *hold, *use_held, *pop_revived, *set_open, *collect_now;

void jostle_harness_setup(void) {
    bool is_cpython = targets_cpython();
    PyObject *module =
        is_cpython ? jostle_import("__main__") : import_linked("dependency_engine", PyInit_dependency_engine);
    define(module, source);
    make_resource = evaluate(module, is_cpython ? "cpython_resource" : "Array");
    holder_type = evaluate(module, "Holder");
    hold = evaluate(module, "lambda holder, held: holder.held.append(held)");
    use_held = evaluate(module, "use");
    pop_revived = evaluate(module, "lambda: revived.pop(_thread.get_ident(), None)");
    set_open = evaluate(module, "set_open");
    collect_now = evaluate(module, "gc.collect");
    repeats = evaluate(module, "repeats");
    holders = shelf_create();
}

static void create(void) {
    shelf_put(holders, PyObject_CallFunction(holder_type, "I", jostle_choose(4)));
}

// Steals `held`, which may be NULL.
static void give_to_holder(PyObject *held) {
    PyObject *holder = held ? shelf_take(holders) : NULL;
    if (holder)
        discard(PyObject_CallFunctionObjArgs(hold, holder, held, NULL));
    Py_XDECREF(holder);
    Py_XDECREF(held);
}

static void add_resource(void) {
    give_to_holder(PyObject_CallFunction(make_resource, "i", (int)jostle_integer(1, 3)));
}

static void link_two(void) {
    give_to_holder(shelf_take(holders));
}

static void use(void) {
    PyObject *holder = shelf_take(holders);
    if (holder)
        discard(PyObject_CallFunctionObjArgs(use_held, holder, NULL));
    Py_XDECREF(holder);
}

static void drop(void) {
    shelf_drop(holders);
}

static void collect(void) {
    discard(PyObject_CallFunction(collect_now, "I", jostle_choose(3)));
}

static void keep_revived(void) {
    shelf_put(holders, PyObject_CallObject(pop_revived, NULL));
}

void jostle_harness(void) {
    enum { THREADS = 2 };
    static const struct jostle_operation operations[] = {
        JOSTLE_OPERATION(create),      JOSTLE_OPERATION(add_resource), JOSTLE_OPERATION(link_two),
        JOSTLE_OPERATION(use),         JOSTLE_OPERATION(drop),         JOSTLE_OPERATION(collect),
        JOSTLE_OPERATION(keep_revived)};
    if (!discard(PyObject_CallFunctionObjArgs(set_open, Py_True, NULL)))
        return;
    jostle_operations(operations, COUNT_OF(operations), THREADS);
    discard(PyObject_CallFunctionObjArgs(set_open, Py_False, NULL));
    shelf_clear(holders);
    if (PyList_Size(repeats))
        jostle_fail("finalized-twice", "an object's __del__ ran a second time");
}
