// What every format says about a finding, worded once.
#pragma once

#include "finding/finding.h"

// One row of the story. Every text is one printable line, and may be empty.
struct story_row {
    long thread;
    char *function, *place; // of the native frame, or of the Python one when it stands alone
    char *python;           // "test_cache.py:12", beside a native frame
    char *text;
    const struct frame *native_frame, *python_frame; // borrowed; may be NULL
};

// Every text is one printable line, or NULL when the case does not say.
struct summary {
    char *headline; // "segv in cache_get (cache.c:54)"; never NULL
    char *message;
    char *seen;   // "run 41, 0.3 s, replays 10/10"
    char *status; // "suppressed: waiting for the upstream fix"
    char *needs;  // "one thread switch and one collection"
    char *memory; // "8 bytes into a block of 48 bytes"
    char *blame;
    char *replay;              // the command; NULL for a case that cannot be replayed
    bool stress_only;          // No replay failed.
    const struct frame *frame; // the one that the headline names, borrowed; may be NULL
    VEC(struct story_row) story;
};

extern const char STRESS_ONLY_WARNING[];

void summary_make(const struct finding *finding, struct summary *summary);
void summary_free(struct summary *summary);

// One printable line, which the caller frees. The finding must have been saved.
char *replay_command_of(const struct finding *finding);

// From a step of a finding's story, or from one of its choices.
struct story_row story_row_make(const struct thread_stacks *at, const char *text);
void story_row_free(struct story_row *row);

// NULL for an empty stack.
const struct frame *frame_that_matters(const struct stack *stack);

static inline const char *or_empty(const char *text) {
    return text ? text : "";
}

struct short_text {
    char text[48];
};
// "T2"; "T?" for a negative id.
struct short_text thread_name(long id);
// "0.3 s", "12 min".
struct short_text duration_text(double seconds);
// "1 run", "12,345 runs"; the noun may be empty.
struct short_text count_text(long count, const char *noun);
