// The small Python programs that an audit runs. python/jostle/audit/race.py reads them.
#pragma once

#include "audit/table.h"

// An object that calls can share.
struct subject {
    char *text;
    struct words later; // expressions that show how it behaves afterwards
    bool is_fixed;      // A race has used `later`.
    bool is_singleton;  // Its expression gives the same object each time.
    bool is_atomic;     // Its calls should seem to happen one after another.
};

// A call that works, with one of its objects singled out. python/jostle/audit/uses.py tells how it is
// written.
struct use {
    struct callable *callable;
    struct subject *subject; // or NULL
    struct words own;        // its other objects
    char *text;
    uint64_t hash;
    long rank;    // among its callable's
    bool is_dull; // Its callable runs only code that others do, or is a method of an object that cannot
                  // change.
    bool changes, is_atomic, has_callback;
    bool is_direct;  // It is a call of the subject's own. Any other may use the subject several times.
    bool is_foreign; // It changes a built-in container, and is only ever a rival.
    bool is_traced, is_unusable;
};

enum program_form {
    PROGRAM_RACE,    // two calls, on two threads
    PROGRAM_REENTRY, // The first call's callback makes the second.
    PROGRAM_ALONE,   // one call, on the main thread
    PROGRAM_TRACED,  // one call, on a thread as in a race
};

// Everything is borrowed.
struct program {
    enum program_form form;
    const struct use *uses[LANES];
    bool shares;          // Otherwise each call has a subject of its own.
    bool is_brief;        // It does not go on to use the objects.
    const char *code;     // stands in for all the rest, or NULL
    const char *order;    // of a serial run: "(0, 1)" or "(1, 0)"; or NULL
    const char *expected; // the arguments of expect(), after the first; or NULL
};

enum sharing_kind program_sharing(const struct program *program);
uint64_t program_hash(const struct program *program);
// Whether its answer has to be that of some serial order.
bool program_is_judged(const struct program *program);
// What twin_or_not() of python/jostle/audit/helpers.py says of results that are one object. A cache may do
// that, so it is wrong only if no serial order does.
#define ONE_OBJECT "'one object'"

// The caller frees these two.
char *program_code(const struct program *program);
char *program_text(const struct program *program, const char *task);
