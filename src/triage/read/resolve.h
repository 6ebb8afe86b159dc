// Turns the module+offset of a report's frames into functions and lines, where the binary is at hand.
#pragma once

#include "symbols/symbols.h"
#include "triage/crash/report.h"

#include <time.h>

// Set the first three members, and leave the rest zero.
struct resolver {
    const char *const *given; // binaries that the user vouches for; they count by their file names
    size_t given_count;
    time_t report_time; // when the report was last written, or 0
    struct symbols *symbols;
};

// Resolves the report's native stacks in place, and notes in it which binaries were used or refused.
void resolver_complete(struct resolver *resolver, struct crash_report *report);
void resolver_free(struct resolver *resolver);
