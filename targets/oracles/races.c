// Data races, in code that runs without the GIL, and code that only Python's own locks keep from racing.
#include "flawed.h"

#include <pthread.h>

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static long default_setting = 1;
static long *volatile setting = &default_setting;
static long calls;

static PyThreadState *begin_work(void) {
    PyThreadState *state = PyEval_SaveThread();
    if (IS_FIXED)
        pthread_mutex_lock(&mutex);
    return state;
}

static void end_work(PyThreadState *state) {
    if (IS_FIXED)
        pthread_mutex_unlock(&mutex);
    PyEval_RestoreThread(state);
}

APART static void count_call(long *counter) {
    ++*counter;
}

// A race that can only lose a count.
FUNCTION(count_unlocked) {
    PyThreadState *state = begin_work();
    count_call(&calls);
    end_work(state);
    Py_RETURN_NONE;
}

APART static long setting_read(void) {
    return setting ? *setting : 0;
}

APART static void setting_clear(void) {
    setting = NULL;
}

// A race that crashes if the setting goes between the test and the use.
FUNCTION(read_setting) {
    PyThreadState *state = begin_work();
    long value = setting_read();
    end_work(state);
    return PyLong_FromLong(value);
}

FUNCTION(clear_setting) {
    PyThreadState *state = begin_work();
    setting_clear();
    end_work(state);
    Py_RETURN_NONE;
}

// Correct in both builds: the GIL guards it, or else the argument's critical section.
FUNCTION(count_in_section) {
    static long counter;
#ifdef Py_GIL_DISABLED
    Py_BEGIN_CRITICAL_SECTION(argument);
    count_call(&counter);
    Py_END_CRITICAL_SECTION();
#else
    count_call(&counter);
#endif
    Py_RETURN_NONE;
}

// The same with a PyMutex.
FUNCTION(count_in_mutex) {
    static long counter;
#if PY_VERSION_HEX >= 0x030D0000
    static PyMutex lock;
    PyMutex_Lock(&lock);
    count_call(&counter);
    PyMutex_Unlock(&lock);
#else
    count_call(&counter);
#endif
    Py_RETURN_NONE;
}

// Correct if the caller holds a threading.Lock, or otherwise keeps calls apart.
FUNCTION(count_for_caller) {
    static long counter;
    PyThreadState *state = PyEval_SaveThread();
    count_call(&counter);
    PyEval_RestoreThread(state);
    Py_RETURN_NONE;
}

PyMethodDef race_functions[] = {NO_ARGUMENT(count_unlocked),
                                NO_ARGUMENT(read_setting),
                                NO_ARGUMENT(clear_setting),
                                ONE_ARGUMENT(count_in_section),
                                NO_ARGUMENT(count_in_mutex),
                                NO_ARGUMENT(count_for_caller),
                                {0}};
