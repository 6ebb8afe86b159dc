// How to go after a reported crash: the levers worth trying, and a command to start from.
#pragma once

#include "model/levers.h"
#include "triage/crash/report.h"

struct advice {
    struct lever_advice {
        enum lever lever;
        char *reason;
    } levers[LEVER_COUNT]; // the most promising first
    size_t count;
};

// At least one lever.
struct advice advice_for(const struct crash_report *report);
void advice_free(struct advice *advice);

// A shell command that aims a campaign at the report, which was read from `path`. The caller frees it.
char *advice_command(const struct crash_report *report, const struct advice *advice, const char *path);
