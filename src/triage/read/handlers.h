// The crash handlers that libraries install in a Python process: glog, Abseil, folly, UCX, backward-cpp,
// Rust's panic hook and others. Those that print backtrace_symbols' or gdb's form of frame need nothing more
// than read/frames.c.
#pragma once

#include "triage/read/frames.h"
#include "triage/read/markers.h"

// As parse_marker(), for the handlers' headlines and for signals that kill without a crash.
bool parse_handler_marker(const char *line, struct marker *marker);

// As parse_frame_line(), for the forms that cannot be mistaken for other text. It leaves `parsed` to the
// caller to clear.
bool parse_handler_frame(const char *line, struct frame_line *parsed);
// The same for the forms that can, and so count only under the header that announces them.
bool parse_dialect_frame(const char *line, enum dialect dialect, struct frame_line *parsed);
// Whether the line begins as a frame of either sort does.
bool starts_handler_frame(const char *line);
