// The stacks of a finding that a report shows, each under a title.
#pragma once

#include "report/terminal.h"
#include "util/memory.h"

#include <stdbool.h>

struct section {
    char *title;                   // one printable line: "T1 waits for a mutex that T2 holds"
    const json_t *native, *python; // borrowed from the finding; may be NULL
    json_int_t thread;             // the first one, or -1
    bool explains;                 // It is part of the failure, not a bystander.
    bool memory;                   // where the block was allocated or freed
};

// Those that explain the failure come first. Threads that look alike share a section, except in
// REPORT_PLUMBING.
struct sections {
    struct section *items;
    size_t count, capacity;
    size_t threads_left_out; // by REPORT_BRIEF, of those that are stuck
};

void sections_make(const json_t *finding, enum report_detail detail, struct sections *sections);
void sections_free(struct sections *sections);
