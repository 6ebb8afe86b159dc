// Reads a run that has ended, and has model/judge.h say whether what went wrong is a finding.
#pragma once

#include "exec/driver.h"
#include "model/judge.h"
#include "symbols/symbols.h"
#include "triage/triage.h"

enum verdict {
    VERDICT_PASSED,
    VERDICT_EXCUSED, // It went wrong in a way that the tape's own faults explain.
    VERDICT_FAILED,
    VERDICT_LOST, // The driver died or gave up, so nothing was tested.
};

// An outcome owns its report and signature.
struct outcome {
    enum verdict verdict;
    const struct rule *rule; // the one that excused it
    struct crash_report report;
    char *signature;  // NULL unless it failed
    char *statement;  // of the line that failed, or NULL
    int thread;       // the one whose stacks the report holds
    bool is_reported; // The native stack is a sanitizer's. Otherwise only its top has lines.
    unsigned facts;   // enum fact
};

void outcome_judge(struct outcome *outcome, const struct driver *driver, struct symbols *symbols);
// Gives an excused run that ended in its failure the stacks and signature that a failed one has.
void outcome_sign(struct outcome *outcome, const struct channel *channel, struct symbols *symbols);
void outcome_free(struct outcome *outcome);
