// What runs cost in real time. A campaign that is bounded by runs uses none of this, so that one seed gives
// it one sequence of tapes.
#pragma once

#include "search/strategy.h"

// Where a run can start from a checkpoint.
struct milestone {
    double age; // in seconds
    bool is_concurrent;
    uint32_t steps[MAX_COUNTED_THREADS];
};

struct budget {
    double seconds;                                     // of the campaign; 0 turns all of this off
    double next_trace;                                  // what it is expected to take
    double plain_seconds, long_seconds, traced_seconds; // Long runs do not count as plain.
    double whole,
        usual; // processor seconds: of a run from the start, and of one that only changes the schedule
    VEC(struct milestone) milestones; // none unless runs are slow
};

void budget_start(struct budget *budget, double seconds, double baseline_seconds);
void budget_observe(struct budget *budget, const struct observation *observation);
void budget_free(struct budget *budget);

// Whether traces have not had more than their share so far.
bool budget_allows_trace(const struct budget *budget);
// The same for long runs. `length` is as budget_length_of() gives it.
bool budget_allows_length(const struct budget *budget, double length);
// By how many usual runs a slow one took far longer than its strategy was charged for, or 0.
double budget_overrun(const struct budget *budget, const struct observation *observation);
// After how many seconds a trace is cut off, or 0.
double budget_trace_limit(const struct budget *budget);
// How long a run with these choices takes from its checkpoint on, where a usual run takes 1.
double budget_length_of(const struct budget *budget, const struct choice *choices, size_t count);
// How much of that should count in choosing among one strategy's leads.
double budget_length_for_ranking(const struct budget *budget, double length);
