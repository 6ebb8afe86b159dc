// Harnesses for libFuzzer. You define jostle_harness(); each input is a tape that gives it its data, and
// picks the schedule and the faults. Build with jostle_add_harness() in CMake. See docs/harnesses.md.
#ifndef JOSTLE_HARNESS_H
#define JOSTLE_HARNESS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#pragma GCC visibility push(default)

// One run. Many share a process, so it must join its threads and undo what it did.
void jostle_harness(void);
// Optional: called once, before the first run.
void jostle_harness_setup(void);

// Data. Inside an operation it comes from that operation's own nine bytes, and elsewhere from the tape in
// order. Past the end of either, the results are 0, `low` and zeros.
unsigned jostle_choose(unsigned count);            // from 0 to count - 1
int64_t jostle_integer(int64_t low, int64_t high); // both included
void jostle_bytes(void *buffer, size_t size);

struct jostle_operation {
    const char *name;
    void (*run)(void);
};
#define JOSTLE_OPERATION(function) {#function, function}
enum { JOSTLE_MOST_OPERATIONS = 64, JOSTLE_MOST_THREADS = 16 };

// The rest of the tape's data picks operations from the table, and for each one of `threads` threads, the
// caller among them. Returns when all are done.
void jostle_operations(const struct jostle_operation *table, size_t count, unsigned threads);
// Calls `run` on each of `count` threads, the caller being number 0. Returns when all are done.
void jostle_threads(unsigned count, void (*run)(unsigned number, void *argument), void *argument);

// Ends the run with a finding. `kind` is a word such as "wrong-total".
__attribute__((noreturn)) void jostle_fail(const char *kind, const char *message);
#define JOSTLE_CHECK(condition) ((condition) ? (void)0 : jostle_fail("check-failed", #condition))
// Whether this run has had a failed allocation, a signal or the like, which may explain an error.
bool jostle_faulted(void);

// For jostle_harness_setup(): the value of --NAME=VALUE on the command line, or NULL.
const char *jostle_option(const char *name);
// Reports a problem with the set-up, which is no finding, and exits with status 2.
__attribute__((noreturn, format(printf, 1, 2))) void jostle_give_up(const char *format, ...);

// For jostle_harness_setup(): a new reference to the module, as a PyObject. It gives up if the import fails.
// The first call starts Python, so PyImport_AppendInittab() comes before it. From then on the harness, its
// operations and its threads are called with the GIL held. An exception that one of them leaves set is a
// finding, unless an injected fault explains it.
struct _object *jostle_import(const char *name);

#pragma GCC visibility pop

#ifdef __cplusplus
}
#endif
#endif
