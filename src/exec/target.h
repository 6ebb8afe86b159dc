// What to run, and everything about how that a replay must repeat.
#pragma once

#include "model/channel.h"
#include "util/json.h"
#include "util/memory.h"

enum sanitizer { SANITIZER_NONE, SANITIZER_ADDRESS, SANITIZER_THREAD, SANITIZER_COUNT };

struct words {
    char **items;
    size_t count, capacity;
};

// A target owns all that it points to.
struct target {
    enum target_form form;
    char *label;    // as the user typed it
    char *path;     // of the file or program, or the module's name
    char *function; // or NULL
    char *python;   // NULL for a native program
    char *folder;
    struct words args, focus;
    struct words env; // NAME=VALUE, on top of the caller's environment
    enum sanitizer sanitizer;
    uint32_t levers;
    uint32_t named_levers; // Those that the user chose by name. The judge excuses less under them.
    uint64_t seed;
    int64_t epoch;
    enum waits waits;
    bool is_first_world; // as in `struct settings`
    enum fork_point fork_point;
    bool leaks, no_checkpoints;
    struct reference_run empty_tape; // set by the first driver that runs it
    bool tolerates_races;            // TSan reports no data race, so that a run can go on to its effects
    struct usual_run usual;
    uint64_t step_limit;
    double run_timeout;
    long memory_limit, disk_limit; // in MiB
    char *libpython;               // found by target_check(), for a sanitizer
};

void words_add(struct words *words, const char *word);
bool words_hold(const struct words *words, const char *word);
void words_extend(struct words *words, const struct words *more);
json_t *words_to_json(const struct words *words);
// Adds the list's strings.
void words_from_json(struct words *words, const json_t *list);
void words_free(struct words *words);
void target_free(struct target *target);
// Overwrites *to.
void target_copy(struct target *to, const struct target *from);
// Reads FILE.py or FILE.py:FUNCTION.
void target_set_file(struct target *target, const char *operand);
// Fills in defaults, finds the interpreter, and checks that all that the target names exists.
bool target_check(struct target *target, struct error *error);
// In MiB, for each of this many runs at a time.
long target_default_memory(long jobs);
// The command that would run it without Jostle, for the user to read. The caller frees it.
char *target_describe(const struct target *target);

json_t *target_to_json(const struct target *target);
bool target_from_json(struct target *target, const json_t *json, struct error *error);

bool sanitizer_parse(const char *name, enum sanitizer *sanitizer, struct error *error);
const char *sanitizer_name(enum sanitizer sanitizer);
// Reads a comma-separated list, or "all". Schedule is always included.
// Adds to the target's levers, and to its named ones.
bool levers_parse(const char *list, struct target *target, struct error *error);
// "schedule, gc, alloc", which the caller frees.
char *levers_text(uint32_t levers);
json_t *levers_to_json(uint32_t levers);
uint32_t levers_from_json(const json_t *names);
// Why the lever cannot work on this target, or NULL.
const char *lever_obstacle(enum lever lever, const struct target *target, const struct abilities *abilities);
