// The source files that frames name. A case is input, so it must not get any other file into a report.
#pragma once

#include "finding/finding.h"

#include <time.h>

// The real path of `given`; for NULL, the nearest folder from the working one upwards that has a .git, or
// else the working folder. The caller frees it.
char *source_root_find(const char *given);

// Where a frame's file is on this machine, or NULL. The caller frees it. A relative name starts at the
// target's working folder. A case from another machine is looked up with `root` in place of that folder.
char *source_locate(const struct finding *finding, const char *file, const char *root);

// The part of a located path below the root, or NULL for a file outside it or in an installed package.
const char *source_below_root(const char *path, const char *root);

struct source {
    char *text;
    time_t modified;
};

// Reads a located path, if it is a regular text file of at most 4 MiB whose name ends like source code's.
// The caller frees source->text.
bool source_read(const char *path, struct source *source);

// The start of a line, counting from 1, or NULL past the end.
const char *source_line(const struct source *source, long line);
