// The files that `jostle ossfuzz` writes.
#pragma once

#include "cli/options.h"

struct ossfuzz_project {
    const char *repository;
    const char *python_version; // as scripts/get-python takes it; NULL for the image's own
    const char *faults;         // NULL for the default levers
    struct option_list env;
    struct operands workloads;
};

// Unless it `replaces` them, it writes nothing if any of the files exists.
bool ossfuzz_write_files(const struct ossfuzz_project *project, bool replaces, struct error *error);
