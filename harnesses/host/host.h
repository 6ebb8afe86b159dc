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
    bool has_operations; // The harness calls jostle_operations().
    bool has_no_edges;   // The harness is Python code, of which the compiler's coverage knows nothing.
    bool is_stock;       // libFuzzer's own mutators and feedback only, for comparison
};
extern struct progress progress;

// Whether the supervisor started this process, as a driver. libFuzzer then never runs.
static inline bool host_is_driver(void) {
    return runtime.channel && runtime.channel->settings.form == FORM_HARNESS;
}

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
// Loads FILE.py's function as `jostle run` would, and calls it.
void python_load_target(const char *file, const char *function);
void python_call_target(void);
// Fails the run for an exception that is set, or clears one that a fault explains.
void python_judge(void);
int python_adopt_thread(void);
void python_disown_thread(int state);
void *python_release(void);
void python_acquire(void *state);

// feedback.c: what a run showed, for libFuzzer's counters and for the mutator.
enum { SAMPLE_EVENTS = 64 };
// One visit to each of some of the sites of a run.
struct run_sample {
    uint64_t input;
    bool is_kept; // libFuzzer came back to this input, so it is in the corpus
    uint32_t count, thread_count, data_used;
    struct event events[SAMPLE_EVENTS];
};
void feedback_after_run(void);
// The sample of this input's run, or else that of the latest run.
const struct run_sample *feedback_sample(uint64_t input);
