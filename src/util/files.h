// Files and folders. The caller frees every `char *` result.
#pragma once

#include "util/error.h"

#include <stddef.h>

// The whole file with a NUL after it, or NULL. Refuses a file larger than `limit`. `size` may be NULL.
char *file_read(const char *path, size_t limit, size_t *size, struct error *error);
// Replaces the file in one step: a reader or a crash sees the old bytes or the new ones, never a part.
bool file_write(const char *path, const void *bytes, size_t size, struct error *error);

// Whether it is an ELF program or library. A core file is neither.
bool file_is_binary(const char *path);

bool folder_exists(const char *path);
// Makes the folder and any missing parents.
bool folder_make(const char *path, struct error *error);
// Keeps every open descriptor but the standard three from the programs that this process starts.
void files_close_on_exec(void);
// Removes a file, or a folder with all that it holds. Links are not followed.
void path_remove(const char *path);

// The part after the last slash; it points into `path`.
const char *path_name(const char *path);
// The path from the root, with links left as they are: a venv's python is a link that must not be resolved.
char *path_absolute(const char *path);
// The path of a program named as a shell would name it, or NULL.
char *path_of_program(const char *name);
// A path under the installation's prefix, such as "lib/jostle/libjostle-runtime.so".
char *path_installed(const char *relative);
