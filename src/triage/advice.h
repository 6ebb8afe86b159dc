// How to go after a reported crash: the levers worth trying, and a command to start from.
#pragma once

#include "triage/triage.h"

enum { ADVICE_MOST_LEVERS = 7 };

struct advice {
    struct lever_advice {
        const char *lever; // static text, as --faults takes it
        char *reason;
    } levers[ADVICE_MOST_LEVERS]; // the most promising first
    size_t count;
};

// At least one lever.
struct advice advice_for(const struct crash_report *report);
void advice_free(struct advice *advice);

// A shell command that aims a campaign at the report, which was read from `path`. The caller frees it.
char *advice_command(const struct crash_report *report, const struct advice *advice, const char *path);
