// Processes that are forked from one moment share its open files, and each must find them as they were.
#pragma once

#include <stdbool.h>

// Remembers where each open file stands. In the driver that is all. In a run, returns false if a descriptor
// that the run has opened cannot be shared: a pipe or a socket, a file that is locked, or one that is both
// read and written.
bool open_files_note(bool is_driver);
// Puts each file back where it stood.
void open_files_rewind(void);
