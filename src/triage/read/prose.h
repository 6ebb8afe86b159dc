// What the words around a report, or in place of one, say: symptoms, topics and function names.
#pragma once

#include "triage/crash/report.h"

// All zeros is an empty one.
struct prose {
    uint64_t symptoms, topics;          // a bit for each row of the tables
    uint64_t own_symptoms;              // those that no tool printed
    size_t first_symptom, last_symptom; // line numbers
    bool fenced;
    struct {
        char *name;
        size_t line;
    } recent[MAX_PROSE_NAMES]; // names that count if a symptom follows soon
    size_t next_recent;
    VEC(char *) names;
    size_t dropped_names;
};

// `own_words` is false for a line that a tool printed.
void prose_read(struct prose *prose, const char *line, size_t number, bool own_words);
// Adds what it knows to the reports from `first` on, or makes a report if there is none. Frees the prose.
void prose_finish(struct prose *prose, struct crash_reports *reports, size_t first);
