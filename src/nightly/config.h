// The nightly config file (docs/nightly.md). Reading it checks its shape and runs nothing.
#pragma once

#include "exec/target.h"

enum key {
    KEY_FORMAT,
    KEY_TIME,
    KEY_TARGETS,
    KEY_SUPPRESS,
    KEY_NAME,
    KEY_RUN,
    KEY_MODULE,
    KEY_PROGRAM,
    KEY_AUDIT,
    KEY_HARNESS,
    KEY_TESTS,
    KEY_NO_CHANGED,
    KEY_ARGS,
    KEY_WEIGHT,
    KEY_SEEDS,
    KEY_RUNS,
    KEY_SANITIZERS,
    KEY_BUILD,
    KEY_PYTHON,
    KEY_FOCUS,
    KEY_FAULTS,
    KEY_ENV,
    KEY_LEAKS,
    KEY_UNTIL_IDLE,
    KEY_RUN_TIMEOUT,
    KEY_MEMORY_LIMIT,
    KEY_SIGNATURE,
    KEY_REASON,
    KEY_COUNT
};

struct setting {
    size_t line; // 0 if it was not given
    struct words words;
    double number; // also seconds, and 1 for true
};

// The top of the file, one target or one suppression. A target also holds what it inherits from the top.
struct settings_block {
    size_t line;
    struct setting of[KEY_COUNT];
};

// One target under one sanitizer.
struct job {
    char *name; // "cache.address", which names its folders
    const struct settings_block *settings;
    enum sanitizer sanitizer;
};

// A config owns all that it holds.
struct config {
    char *path, *folder;
    struct settings_block top;
    VEC(struct settings_block) targets, suppressions;
    VEC(struct job) jobs;
};

// The config must be freed whatever the result.
bool config_read(struct config *config, const char *path, struct error *error);
// The same for a config that need have no targets. Only its suppressions are checked.
bool config_read_suppressions(struct config *config, const char *path, struct error *error);
void config_free(struct config *config);
const struct job *config_job(const struct config *config, const char *name);
// The first suppression that matches the signature, or NULL.
const struct settings_block *config_suppression(const struct config *config, const char *signature);

// The setting's first word, or NULL.
const char *setting_text(const struct settings_block *block, enum key key);
// Puts "FILE:LINE: KEY: " before the error's text, and returns false.
bool config_blame(const struct config *config, const struct settings_block *block, enum key key,
                  struct error *error);
