// One line of a stack trace, in any tool's spelling.
#pragma once

#include "symbols/stack.h"

enum frame_style {
    STYLE_NUMBERED,        // gdb, the sanitizers, systemd-coredump
    STYLE_LLDB,            // and macOS crash logs
    STYLE_VALGRIND,        // at 0x12: f (f.c:1)
    STYLE_SELF_PRINTED,    // backtrace_symbols and its kin, printed by the process that crashed
    STYLE_OUTERMOST_FIRST, // the same, in the order of a Python traceback
    STYLE_FAULTHANDLER,    // File "f.py", line 1 in g
    STYLE_TRACEBACK,       // File "f.py", line 1, in g
};

struct frame_line {
    struct frame frame;
    enum frame_style style;
    int number;        // -1 when the style has none
    bool ends_in_name; // as no tool's line does, unless it was cut off
    bool is_pc;        // the faulting instruction, which glog and Abseil print apart from the stack
    uint64_t address;  // or 0
};

// When it returns true, the caller frees parsed->frame.
bool parse_frame_line(const char *line, struct frame_line *parsed);
// Whether the line begins as a frame does, though the rest may be on the next one.
bool starts_frame(const char *line);

// These set a part of a frame from the text between two pointers, unless it is a tool's word for "unknown".
void frame_set_function(struct frame *frame, const char *start, const char *end);
// FILE, FILE:LINE or FILE:LINE:COLUMN.
void frame_set_source(struct frame *frame, const char *start, const char *end);
void frame_set_module(struct frame *frame, const char *start, const char *end);

// The end of a function's name, which may have a return type, template arguments and parameters.
const char *function_name_end(const char *at);
// Whether the word at `token` is the path of a source file.
bool starts_source(const char *token);
