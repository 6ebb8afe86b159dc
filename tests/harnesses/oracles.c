// A harness with one small failure for each oracle, picked by --case. tests/test_harnesses.py runs it.
#include <Python.h>

#include <jostle/annotations.h>
#include <jostle/harness.h>
#include <pthread.h>
#include <signal.h>

#define CASE(name) __attribute__((noinline, disable_tail_calls)) static void name(void)

static char slot[16];
static pthread_mutex_t locks[2] = {PTHREAD_MUTEX_INITIALIZER, PTHREAD_MUTEX_INITIALIZER};
static int counter;

static void lock_both(unsigned number, void *unused) {
    (void)unused;
    pthread_mutex_lock(&locks[number]);
    pthread_mutex_lock(&locks[!number]);
    pthread_mutex_unlock(&locks[!number]);
    pthread_mutex_unlock(&locks[number]);
}

CASE(deadlock) {
    jostle_threads(2, lock_both, NULL);
}

static void increment(unsigned number, void *unused) {
    (void)number, (void)unused;
    counter++;
}

CASE(lost_update) {
    counter = 0;
    jostle_threads(2, increment, NULL);
    JOSTLE_CHECK(counter == 2);
}

CASE(pool_overlap) {
    JOSTLE_POOL_ACQUIRE(slot, 8);
    JOSTLE_POOL_ACQUIRE(slot + 4, 8);
}

CASE(pool_double_release) {
    JOSTLE_POOL_ACQUIRE(slot, 8);
    JOSTLE_POOL_RELEASE(slot);
    JOSTLE_POOL_RELEASE(slot);
}

CASE(callback_fired_twice) {
    JOSTLE_ONCE_EXPECT(slot);
    JOSTLE_ONCE_FIRE(slot);
    JOSTLE_ONCE_FIRE(slot);
}

CASE(callback_never_fired) {
    JOSTLE_ONCE_EXPECT(slot);
}

static void on_signal(int number) {
    void *volatile block = malloc(number); // NOLINT(bugprone-signal-handler)
    free(block);                           // NOLINT(bugprone-signal-handler)
}

CASE(signal_unsafe_call) {
    signal(SIGUSR1, on_signal);
    counter++;
}

CASE(no_thread_state) {
    PyThreadState *state = PyEval_SaveThread();
    PyMem_Free(PyMem_Malloc(1));
    PyEval_RestoreThread(state);
}

CASE(gc_freed_while_tracked) {
    PyObject *list = PyList_New(0);
    if (list) {
        Py_SET_REFCNT(list, 0);
        PyGC_Collect();
    }
}

static void run_python(const char *source) {
    PyObject *names = PyModule_GetDict(PyImport_AddModule("__main__"));
    PyObject *code = Py_CompileString(source, "workload.py", Py_file_input);
    Py_XDECREF(code ? PyEval_EvalCode(code, names, names) : NULL);
    Py_XDECREF(code);
}

CASE(exception) {
    run_python("def divide(): 1 / 0\ndivide()");
}

static PyObject *give_up(PyObject *Py_UNUSED(self), PyObject *Py_UNUSED(arguments)) {
    Py_FatalError("the harness asked for it");
}

CASE(fatal_error) {
    static PyMethodDef method = {"give_up", give_up, METH_NOARGS, NULL};
    PyObject_SetAttrString(PyImport_AddModule("__main__"), "give_up", PyCFunction_New(&method, NULL));
    run_python("give_up()");
}

// Correct, and so only a note.
CASE(abort_without_memory) {
    void *volatile block = malloc(1);
    if (!block)
        abort();
    free(block);
}

// Correct: what it draws must be in range.
CASE(draws) {
    int64_t number = jostle_integer(-3, 1000);
    JOSTLE_CHECK(number >= -3 && number <= 1000 && jostle_choose(7) < 7);
    jostle_integer(INT64_MIN, INT64_MAX);
    jostle_bytes(slot, sizeof slot);
    jostle_threads(3, increment, NULL);
}

#define ROW(name, uses_python) {#name, name, uses_python}
static const struct row {
    const char *name;
    void (*run)(void);
    bool uses_python;
} cases[] = {ROW(deadlock, false),
             ROW(lost_update, false),
             ROW(pool_overlap, false),
             ROW(pool_double_release, false),
             ROW(callback_fired_twice, false),
             ROW(callback_never_fired, false),
             ROW(signal_unsafe_call, false),
             ROW(abort_without_memory, false),
             ROW(draws, false),
             ROW(no_thread_state, true),
             ROW(gc_freed_while_tracked, true),
             ROW(exception, true),
             ROW(fatal_error, true)},
  *chosen;

void jostle_harness_setup(void) {
    const char *name = jostle_option("case"), *module = jostle_option("import");
    for (size_t i = 0; name && i < sizeof cases / sizeof *cases; i++)
        chosen = strcmp(name, cases[i].name) == 0 ? &cases[i] : chosen;
    if (!chosen)
        jostle_give_up("--case takes the name of a function of this file");
    if (chosen->uses_python || module)
        jostle_import(module ? module : "sys");
}

void jostle_harness(void) {
    chosen->run();
}
