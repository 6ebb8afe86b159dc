// The commands, one file each. argv[0] is the command's name, and the result is the exit status.
#pragma once

// In the order of the help text.
#define COMMANDS(ROW)                                                          \
    ROW(run, "search a script, function or program for rare failures")         \
    ROW(audit, "find the races of a native module, given only its name")       \
    ROW(fuzz, "run a harness that draws its own operations")                   \
    ROW(replay, "run a saved case again")                                      \
    ROW(shrink, "reduce a case to the fewest choices")                         \
    ROW(verify, "check whether a fix holds")                                   \
    ROW(explain, "tell how a saved case fails")                                \
    ROW(export, "write a script that shows the bug without Jostle")            \
    ROW(triage, "read pasted crash reports, and say how to reproduce them")    \
    ROW(report, "write findings as HTML, SARIF, JUnit XML or Markdown")        \
    ROW(nightly, "search a project's targets, and fail only on what is new")   \
    ROW(suite, "search the tests that pytest --jostle names")                  \
    ROW(flags, "print compiler and linker settings for an instrumented build") \
    ROW(python, "run Python with a sanitizer loaded, and nothing injected")    \
    ROW(ossfuzz, "set a package up for OSS-Fuzz or ClusterFuzzLite")           \
    ROW(doctor, "check what works with this machine and interpreter")

#define DECLARE_COMMAND(name, summary) int command_##name(int argc, char **argv);
COMMANDS(DECLARE_COMMAND)
