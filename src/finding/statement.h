// The text of a source line. Unlike its number, it stays the same when other lines are edited.
#pragma once

#include "exec/driver.h"
#include "symbols/stack.h"

// Of a frame of the driver's latest run, without its indentation. NULL if the source cannot be read. The
// caller frees it.
char *statement_at(const struct driver *driver, const char *file, int line);

static inline char *statement_of(const struct driver *driver, const struct frame *frame) {
    return frame ? statement_at(driver, frame->file, frame->line) : NULL;
}
