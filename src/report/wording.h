// What every format says about a finding, worded once.
#pragma once

#include "symbols/stack.h"

#include <jansson.h>

// One row of the story. Every text is one printable line, and may be empty.
struct story_row {
    json_int_t thread;
    char *function, *place; // of the native frame, or of the Python one when it stands alone
    char *python;           // "test_cache.py:12", beside a native frame
    char *text;
    const json_t *native_frame, *python_frame; // borrowed; may be NULL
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
    char *replay;       // the command; NULL for a case that cannot be replayed
    bool stress_only;   // No replay failed.
    const json_t *site; // the frame that the headline names, borrowed; may be NULL
    VEC(struct story_row) story;
};

extern const char STRESS_ONLY_WARNING[];

// `case_path` may be NULL.
void summary_make(const json_t *finding, const char *case_path, struct summary *summary);
void summary_free(struct summary *summary);

// One printable line, which the caller frees.
char *replay_command_of(const json_t *finding, const char *case_path);

// From a row of a case's story, or from one of its choices.
struct story_row story_row_make(const json_t *stored);
void story_row_free(struct story_row *row);

// Both borrow, and give NULL when there is none.
const json_t *failed_thread(const json_t *finding);
const json_t *frame_that_matters(const json_t *frames);

struct short_text {
    char text[48];
};
// "T2"; "T?" for a negative id.
struct short_text thread_name(json_int_t id);
// "0.3 s", "12 min".
struct short_text duration_text(double seconds);
// "1 run", "12,345 runs"; the noun may be empty.
struct short_text count_text(json_int_t count, const char *noun);
