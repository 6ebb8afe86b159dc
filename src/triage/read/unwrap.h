// Joins lines that a terminal, a mailer or gdb broke. Lines wait in a batch, since the width at which they
// were wrapped shows only from their neighbours.
#pragma once

#include "triage/read/decode.h"

enum { UNWRAP_BATCH = 256, UNWRAP_NEIGHBOURS = 12 };

struct physical_line {
    char *text;           // without prefixes
    size_t width, number; // the width is with the prefixes
    bool indented;
};

// Set `sink` and `context`, and leave the rest zero.
struct unwrapper {
    line_sink *sink;
    void *context;
    struct physical_line batch[UNWRAP_BATCH];
    size_t count, done; // the first `done` lines stay only as neighbours
    char joined[MAX_REPORT_LINE + 1];
    size_t length, number, pieces;
};

// A line_sink whose context is an unwrapper.
void unwrapper_add(void *context, char *line, size_t number);
void unwrapper_finish(struct unwrapper *unwrapper);
