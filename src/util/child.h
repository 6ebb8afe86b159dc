// Starting another program. A child never outlives Jostle, and starts with no signal blocked.
#pragma once

#include "util/error.h"

#include <stddef.h>
#include <sys/types.h>

// Only `argv` is required. Nothing here is taken over.
struct child {
    char *const *argv; // ends in NULL; a first word without a slash is looked up on PATH
    char *const *env;  // `env_count` of NAME=VALUE, on top of Jostle's own environment
    size_t env_count;
    const char *folder;
    int out, err;      // descriptors for its standard output and error; 0 shares Jostle's
    bool reads_stdin;  // otherwise it reads /dev/null
    int orphan_signal; // what it gets when Jostle dies; 0 stands for SIGKILL
    // Runs in the child, just before the program replaces it.
    void (*prepare)(const void *context);
    const void *context;
};

// The child's id, or -1. If the program cannot be run, the child says why on its standard error and exits
// with CHILD_CANNOT_RUN.
pid_t child_start(const struct child *child, struct error *error);
enum { CHILD_CANNOT_RUN = 127 };
// Turns this process into the child, for a caller that has forked by itself or has nothing left to do.
_Noreturn void child_become(const struct child *child);
// The status as a shell gives it: the exit code, or 128 plus the signal. A signal that interrupts the wait
// asks the child to end.
int child_wait(pid_t pid);

// Starts the child and waits for it. Returns its status, or -1.
int child_run(const struct child *child, struct error *error);
// The same, and *output gets its standard output with a NUL after it. The caller frees that, even after a
// failure. `size` may be NULL.
int child_capture(const struct child *child, char **output, size_t *size, struct error *error);
