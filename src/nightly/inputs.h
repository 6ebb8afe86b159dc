// Folders of libFuzzer's inputs, which it names by their contents.
#pragma once

#include "exec/target.h"

// Adds the names of the folder's regular files. A folder that is not there is empty.
void inputs_list(const char *folder, struct words *names);
// Makes the folder `to` if need be.
bool input_copy(const char *path, const char *to, const char *name, struct error *error);
bool inputs_copy(const char *from, const char *to, struct error *error);
