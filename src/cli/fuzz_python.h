// `jostle fuzz` for Python harnesses: a campaign of `jostle run`, with libFuzzer's flags understood.
#pragma once

#include <stdbool.h>

// argv[0] is the command's name, in both. True for HARNESS.py[:FUNCTION] and for --module.
bool fuzz_python_is_wanted(int argc, char **argv);
// Returns the exit status.
int fuzz_python(int argc, char **argv);
