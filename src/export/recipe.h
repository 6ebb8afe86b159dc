// What a script must do to bring a case's failure about, worked out from the case alone.
#pragma once

#include "finding/case.h"

// The files of python/export, in the order in which a script has them. An earlier part's round holds a later
// one's.
// clang-format off
#define SCRIPT_PARTS(PART) \
    PART(COMMON, common) \
    PART(SANITIZER, sanitizer) \
    PART(DRAWS, draws) \
    PART(WINDOWS, windows) \
    PART(LOAD_TEST, load_test) \
    PART(LOAD_FUNCTION, load_function) \
    PART(LOAD_FILE, load_file) \
    PART(LOAD_MODULE, load_module) \
    PART(LOAD_PROGRAM, load_program) \
    PART(TIMERS, timers) \
    PART(LEAKS, leaks) \
    PART(UNMAPPING, unmapping) \
    PART(SHUTDOWN, shutdown) \
    PART(SMALL_STACK, small_stack) \
    PART(USE_OBJECT, use_object) \
    PART(REVIVE, revive) \
    PART(WALK, walk) \
    PART(COLLECT_ELSEWHERE, collect_elsewhere) \
    PART(COLLECTIONS, collections) \
    PART(THREADS, threads) \
    PART(COPIES, copies) \
    PART(NATIVE_THREADS, native_threads) \
    PART(SIGNALS, signals) \
    PART(ALLOCATIONS, allocations) \
    PART(MAIN, main)
// clang-format on
#define PART_NUMBER(id, file) PART_##id,
enum part { SCRIPT_PARTS(PART_NUMBER) PART_COUNT };

// It owns all that it points to.
struct recipe {
    bool has[PART_COUNT];
    uint32_t missing_levers; // those that the case needs, and stock Python has no means for
    char *workload;          // its source, or NULL for a module or a program
    char *path;              // of the workload, or the module's name
    char *recorded_path;     // the same, as the case's stacks have it
    long test_threads;       // how many run a test's body at once
    char *function;          // or NULL
    char *package;           // the source of the `jostle` package, if the workload draws from it
    struct words environment;
    VEC(int) window_lines; // of the workload

    const char *failure; // static text: how main.py is to know it
    char *fails_in, *exception;

    long allocations; // the most that may pass before the one that fails
    bool keeps_failing;
    int signal;
    size_t stack_size;
};

// The caller frees the recipe either way.
bool recipe_make(struct recipe *recipe, const struct saved_case *saved, struct error *error);
void recipe_free(struct recipe *recipe);
