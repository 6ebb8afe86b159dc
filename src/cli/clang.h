// The compiler for a user's instrumented build.
#pragma once

enum { OLDEST_CLANG = 15 };

// What follows "clang" and "clang++" in the names of a recent enough clang on PATH: "-19", say, or "". NULL
// if there is none. The caller frees it.
char *clang_find_suffix(void);
