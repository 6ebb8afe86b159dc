// Included before a source file, this lets the environment remove one lock or one Py_INCREF from it, so one
// build serves for every mutant. MUTANT=FILE:LINE names the site. MUTANT=list prints each site that is
// reached.
#pragma once

#if __has_include(<Python.h>)
#define PY_SSIZE_T_CLEAN
#include <Python.h>
#endif
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char *mutant = "";
static int mutant_line, mutant_lists;

__attribute__((constructor)) static void mutant_read(void) {
    mutant = getenv("MUTANT") ? getenv("MUTANT") : "";
    mutant_line = strchr(mutant, ':') ? (int)strtol(strchr(mutant, ':') + 1, NULL, 10) : 0;
    mutant_lists = strcmp(mutant, "list") == 0;
}

static inline int mutant_is(const char *kind, const char *file, int line) {
    if (mutant_lists)
        dprintf(2, "\nsite %s %s:%d\n", kind, file, line);
    return line == mutant_line && strncmp(mutant, file, strlen(file)) == 0;
}
#define MUTANT_HERE(kind) mutant_is(kind, __FILE_NAME__, __LINE__)

// The lock that this thread has left out, so that its unlock is left out too.
__attribute__((weak)) __thread void *mutant_skipped;

static inline int mutant_skips(int is_here, void *lock) {
    if (is_here)
        mutant_skipped = lock;
    return is_here;
}

static inline int mutant_was_skipped(void *lock) {
    if (mutant_skipped != lock)
        return 0;
    mutant_skipped = NULL;
    return 1;
}

// A wait needs its mutex, so it takes one that was left out.
static inline int mutant_wait(pthread_cond_t *condition, pthread_mutex_t *mutex) {
    if (mutant_was_skipped(mutex))
        pthread_mutex_lock(mutex);
    return pthread_cond_wait(condition, mutex);
}

#define pthread_mutex_lock(mutex) (mutant_skips(MUTANT_HERE("lock"), mutex) ? 0 : pthread_mutex_lock(mutex))
#define pthread_mutex_unlock(mutex) (mutant_was_skipped(mutex) ? 0 : pthread_mutex_unlock(mutex))
#define pthread_cond_wait mutant_wait

#ifdef Py_PYTHON_H
static inline PyObject *mutant_new_reference(void *instance, const char *file, int line) {
    if (instance && !_Py_IsImmortal((PyObject *)instance) && !mutant_is("reference", file, line))
        Py_INCREF((PyObject *)instance);
    return instance;
}
#undef Py_INCREF
#undef Py_XINCREF
#undef Py_NewRef
#undef Py_XNewRef
#define Py_NewRef(instance) mutant_new_reference((void *)(instance), __FILE_NAME__, __LINE__)
#define Py_XNewRef(instance) Py_NewRef(instance)
#define Py_INCREF(instance) (void)Py_NewRef(instance)
#define Py_XINCREF(instance) (void)Py_NewRef(instance)
#endif

// gcc's TSan runs without Jostle, and has to be told of a critical section.
#if defined(__SANITIZE_THREAD__) && !defined(__clang__)
#include <sanitizer/tsan_interface.h>
#else
#define __tsan_acquire(lock) (void)0
#define __tsan_release(lock) (void)0
#endif

#ifdef Py_GIL_DISABLED
#undef Py_BEGIN_CRITICAL_SECTION
#undef Py_END_CRITICAL_SECTION
#undef Py_BEGIN_CRITICAL_SECTION2
#undef Py_END_CRITICAL_SECTION2
#define Py_BEGIN_CRITICAL_SECTION(instance) Py_BEGIN_CRITICAL_SECTION2(instance, mutant_locks[0])
#define Py_END_CRITICAL_SECTION() Py_END_CRITICAL_SECTION2()
#define Py_BEGIN_CRITICAL_SECTION2(first, second)                                        \
    {                                                                                    \
        PyCriticalSection2 mutant_section;                                               \
        PyObject *mutant_locks[2] = {(PyObject *)(first)};                               \
        mutant_locks[1] = (PyObject *)(second);                                          \
        int mutant_kept = !MUTANT_HERE("lock");                                          \
        if (mutant_kept) {                                                               \
            PyCriticalSection2_Begin(&mutant_section, mutant_locks[0], mutant_locks[1]); \
            __tsan_acquire(mutant_locks[0]);                                             \
            __tsan_acquire(mutant_locks[1]);                                             \
        }
#define Py_END_CRITICAL_SECTION2()               \
    if (mutant_kept) {                           \
        __tsan_release(mutant_locks[1]);         \
        __tsan_release(mutant_locks[0]);         \
        PyCriticalSection2_End(&mutant_section); \
    }                                            \
    }
#endif
