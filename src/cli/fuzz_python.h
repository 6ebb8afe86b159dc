// `jostle fuzz` for Python harnesses: a campaign of `jostle run`, with libFuzzer's flags understood.
#pragma once

// argv[0] is the command's name. Returns the exit status.
int fuzz_python(int argc, char **argv);
