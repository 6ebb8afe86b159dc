// Anchors: where a choice acted, in terms that outlast a rebuild or an edit. A tape names a scheduling point
// by counting all of a thread's points, so any change before it moves it. An anchor counts only the visits to
// one location. Runs that explain themselves fill in the log, and may be asked to act at anchors.
#pragma once

#include "model/limits.h"
#include "model/tape.h"

// One thread at one kind of scheduling point, in one place.
struct location {
    struct module_pc caller; // the return address
    uint32_t function;       // a hash of the innermost Python function's name and file name, or 0
    int32_t line;            // in that function
    uint16_t thread;
    uint8_t kind; // enum point_kind
};

// The nth visit to a location. All zeros is no anchor.
struct anchor {
    struct location at;
    uint32_t visit;
};

// A choice's turn came here. One that acts at an instruction has the thread's last point before that.
struct reached_anchor {
    struct anchor anchor;
    uint32_t index; // in the tape
    uint32_t step;
    uint32_t nth; // of the instruction's visits since that step
};

struct python_function {
    uint32_t hash;
    char name[80], file[224];
};

// As the `step` of a choice, or for one at an instruction as its `since`: it waits for its anchor.
#define STEP_AT_ANCHOR UINT32_MAX

struct anchor_log {
    uint32_t wanted_count; // The supervisor writes these, one for each choice of the tape or none.
    struct anchor wanted[MAX_CHOICES];

    uint32_t reached_count, visited_count, function_count;
    struct reached_anchor reached[MAX_CHOICES];
    struct anchor visited[MAX_LOCATIONS]; // the last visit to each location
    struct python_function functions[MAX_LOCATED_FUNCTIONS];
};

static inline bool location_equals(const struct location *first, const struct location *second) {
    return pc_equals(first->caller, second->caller) && first->function == second->function &&
           first->line == second->line && first->thread == second->thread && first->kind == second->kind;
}
