// Shared by the commands that run a saved case again.
#pragma once

#include "cli/options.h"
#include "finding/case.h"
#include "finding/relocate.h"

// For a case that comes from another machine, or code that has moved.
struct overrides {
    const char *python, *target, *folder;
    struct option_list env;
};

// clang-format off
#define OVERRIDE_OPTIONS(overrides) \
    {"--python", "PATH", "use this interpreter instead of the case's", .text = &(overrides).python}, \
    {"--target", "PATH", "use this file or program instead of the case's", .text = &(overrides).target}, \
    {"--cwd", "DIR", "run in this folder instead of the case's, on its copies of the files", .text = &(overrides).folder}, \
    {"--env", "NAME=VALUE", "set a variable for the target; may be repeated", .list = &(overrides).env}
// clang-format on

struct reopened {
    struct saved_case saved;
    struct driver driver;
    struct runner runner;
    const char *signature;        // that the plan is to fail with
    struct relocation relocation; // after reopened_relocate()
};

// Loads the one case among the operands, and says on stderr what will be run and which binaries have changed.
// The caller calls reopened_free() either way.
bool reopen(struct reopened *reopened, const struct operands *operands, struct overrides *overrides,
            struct error *error);
// Finds the choices again. If the bug then shows, the plan and the signature become those with which it does.
bool reopened_relocate(struct reopened *reopened, struct error *error);
void reopened_free(struct reopened *reopened);
