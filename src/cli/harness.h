// Running libFuzzer harnesses: shared by `fuzz` and `replay --harness`.
#pragma once

#include "cli/options.h"
#include "exec/target.h"
#include "triage/triage.h"

// One of Jostle's own harnesses by name, or the path of one that jostle_add_harness() built.
struct harness {
    const char *name, *sanitizer;
    bool fixed;
    char *program;          // set by harness_find()
    struct words arguments; // --NAME=VALUE words for the harness itself
};

// clang-format off
#define HARNESS_OPTIONS(harness) \
    {"--sanitizer", "NAME", "for Jostle's own harnesses: address (default; with UBSan) or thread", \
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

bool harness_find(struct harness *harness, struct error *error);
void harness_free(struct harness *harness);
// Starts the harness with these words after its own. `shows` copies its output to stderr.
bool harness_run(const struct harness *harness, const struct words *words, bool shows,
                 struct harness_run *run, struct error *error);
void harness_run_free(struct harness_run *run);
// The words that make a harness replay a file.
void harness_replay_words(const char *file, struct words *words);
// Replays the file in `times` new processes, and counts those that fail as `first` did. If `first` has not
// failed, the first replay that does is shown, and takes its place.
bool harness_replay(const struct harness *harness, const char *file, int times, struct harness_run *first,
                    int *failed, struct error *error);

// `jostle replay FILE --harness NAME`. Returns the exit status.
int replay_with_harness(struct harness *harness, const struct operands *operands, int times, bool gdb,
                        bool is_json);
