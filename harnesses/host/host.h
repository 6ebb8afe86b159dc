// What the files of the harness library share. It is built into one object with the runtime, and keeps the
// runtime's rules: no memory from the target, and no libc call that a sanitizer watches while a run is on.
#pragma once

#include "runtime/base/base.h"

// options.c: the command line.
void options_keep(int argc, char **argv);
uint32_t options_levers(void);
// Gives up if the harness never asked for one of the --NAME=VALUE words.
void options_check_all_used(void);
// Whether an earlier process could not go on after this input.
bool options_skip(uint64_t input);
// Starts the program again with what is left of its limits. The corpus folder carries the search on.
_Noreturn void options_start_again(void);

// How far this process has come.
struct progress {
    uint64_t runs, threads;
    uint64_t input; // the hash of the present one
    int64_t began;
    bool in_run, has_mutated;
    bool is_stock; // libFuzzer's own mutators and feedback only, for comparison
};
extern struct progress progress;

uint64_t hash_input(const uint8_t *bytes, size_t size);
// Puts back what a run changed for the whole process.
void host_restore_limits(void);

// report.c
__attribute__((format(printf, 1, 2))) void say(const char *format, ...);

// operations.c
void operations_begin_run(void);
void operations_print(void);
// The name of the calling thread's operation, or NULL.
const char *operations_current(void);

// python.c. All do nothing until Python has been started.
bool python_is_started(void);
void python_end_setup(void);
void python_end_run(void);
// Fails the run for an exception that is set, or clears one that a fault explains.
void python_judge(void);
int python_adopt_thread(void);
void python_disown_thread(int state);
void *python_release(void);
void python_acquire(void *state);

// feedback.c: what a run showed, for libFuzzer's counters and for the mutator.
enum { SKETCH_EVENTS = 64 };
// One visit to each of some of the sites of a run.
struct sketch {
    uint64_t input;
    bool is_kept; // libFuzzer came back to this input, so it is in the corpus
    bool collects;
    uint16_t count, threads;
    struct sketch_event {
        uint32_t step;
        uint16_t flags;
        uint8_t thread, kind;
    } events[SKETCH_EVENTS];
};
void feedback_after_run(void);
// The sketch of this input, or else that of the latest run.
const struct sketch *feedback_sketch(uint64_t input);
