// Each program here is one classic concurrency bug, and with -DFIXED its repair. It takes the number of
// threads as its argument, and fails by an assertion or a deadlock.
#ifndef PATTERN_H
#define PATTERN_H

#undef NDEBUG
#include <assert.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>

enum { MIN_THREADS = 2, MAX_THREADS = 100 };

// The count on the command line, or MIN_THREADS. Exits with status 2 on bad usage.
int thread_count(int argc, char **argv);
// Starts `count - 1` threads in `most`, then one in `last`, and joins them.
void run_threads(int count, void (*most)(void), void (*last)(void));

#endif
