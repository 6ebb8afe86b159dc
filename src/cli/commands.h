// The commands, one file each. argv[0] is the command's name, and the result is the exit status.
#pragma once

// In the order of the help text.
#define COMMANDS(ROW)                                                       \
    ROW(explain, "tell how a saved case fails")                             \
    ROW(triage, "read pasted crash reports, and say how to reproduce them") \
    ROW(report, "write findings as HTML, SARIF, JUnit XML or Markdown")

#define DECLARE_COMMAND(name, summary) int command_##name(int argc, char **argv);
COMMANDS(DECLARE_COMMAND)
