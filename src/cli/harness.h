// Running libFuzzer harnesses: shared by `fuzz` and `replay --harness`.
#pragma once

#include "cli/options.h"
#include "exec/target.h"
#include "triage/triage.h"

struct harness {
    // One of Jostle's own by name, the path of one that jostle_add_harness() built, or FILE.py:FUNCTION.
    const char *name;
    const char *sanitizer, *python;
    bool fixed;
    struct words arguments; // --NAME=VALUE words for the harness itself
    struct target target;   // Set by harness_find(): the program, and all of its arguments.
};

// clang-format off
#define HARNESS_OPTIONS(harness) \
    {"--sanitizer", "NAME", "address (with UBSan; the default for Jostle's own harnesses) or thread; for a Python harness also none, its default", \
     .text = &(harness).sanitizer}, \
    {"--fixed", NULL, "for Jostle's own harnesses: use the specimen's fixed twin", .flag = &(harness).fixed}
// clang-format on

// What one process of a harness did.
struct harness_run {
    int status; // as a shell gives it
    bool began; // it came as far as libFuzzer
    long runs;
    char *artifact;  // the input that libFuzzer saved, or NULL
    char *kind;      // NULL unless it failed
    char *signature; // the same
};

bool harness_is_python(const char *name);
bool harness_find(struct harness *harness, struct error *error);
void harness_free(struct harness *harness);
// Starts the harness with these words after its own. `shows` copies its output to stderr.
bool harness_run(const struct harness *harness, const struct words *words, bool shows,
                 struct harness_run *run, struct error *error);
void harness_run_free(struct harness_run *run);
// Replays the file in `times` new processes, and counts those that fail as `first` did. If `first` has not
// failed, the first replay that does is shown, and takes its place.
bool harness_replay(const struct harness *harness, const char *file, int times, struct harness_run *first,
                    int *failed, struct error *error);

// `jostle replay FILE --harness NAME`. Returns the exit status.
int replay_with_harness(struct harness *harness, const struct operands *operands, int times, bool gdb,
                        bool is_json);
