// What runs have left in the working folder.
#pragma once

#include <time.h>

// "a.db, logs/ and 3 more": what has been made or written under `folder` since then, but for what is in
// `ignored`. NULL if nothing was found. The caller frees it.
char *changed_files(const char *folder, struct timespec since, const char *ignored);
