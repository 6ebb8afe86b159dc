// The stacks of a finding that a report shows, each under a title.
#pragma once

#include "report/terminal.h"
#include "util/memory.h"

#include <stdbool.h>

struct section {
    char *title;                    // one printable line: "T1 waits for a mutex that T2 holds"
    const struct thread_stacks *at; // borrowed from the finding
    bool explains;                  // It is part of the failure, not a bystander.
};

// Those that explain the failure come first. Threads that look alike share a section, except in
// REPORT_EVERYTHING.
struct sections {
    struct section *items;
    size_t count, capacity;
    size_t threads_left_out; // by REPORT_BRIEF, of those that are stuck
};

void sections_make(const struct finding *finding, enum report_detail detail, struct sections *sections);
void sections_free(struct sections *sections);
