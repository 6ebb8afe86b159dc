// Judging a run that has ended. The soundness rules live here: what an injected fault explains is only a
// note.
#pragma once

#include "exec/driver.h"
#include "symbols/symbols.h"
#include "triage/triage.h"

enum verdict {
    VERDICT_PASSED,
    VERDICT_EXCUSED, // It went wrong in a way that the tape's own faults explain.
    VERDICT_FAILED,
    VERDICT_LOST, // The driver died or gave up, so nothing was tested.
};

// An outcome owns its report and signature, which are set only for a failure.
struct outcome {
    enum verdict verdict;
    const char *note; // static text: why it was excused
    struct crash_report report;
    char *signature;
    int thread;       // the one whose stacks the report holds
    bool is_reported; // The native stack is a sanitizer's. Otherwise only its top has lines.
};

void outcome_judge(struct outcome *outcome, const struct driver *driver, struct symbols *symbols);
void outcome_free(struct outcome *outcome);

// An uncaught exception or a non-zero exit status.
bool kind_is_ordinary(const char *kind);
bool kind_is_hang(const char *kind);

// The run's first stack of this role, for this thread or choice unless `which` is negative. NULL if none.
const struct raw_stack *channel_stack(const struct channel *channel, enum stack_role role, int which);
