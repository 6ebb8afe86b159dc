// The scripts that let a report's reader see a finding without Jostle.
#pragma once

#include "finding/finding.h"

// The caller frees both, and either may be NULL.
struct reproducer {
    char *script, *gdb_commands;
};

// What `jostle export` left in the finding's case, or else a script that has not been measured. Runs nothing.
struct reproducer reproducer_of(const struct finding *finding);
