// Keeps calls with generated arguments from doing harm. It guards against accidents, and is no sandbox for
// hostile code.
#pragma once

#include <stdbool.h>

// From now on this process has none of root's powers but that of reading. It can start no program, open no
// socket, signal no other process, change no file's mode, owner or times, and take little more memory. Where
// the kernel has Landlock, it can write only under `folder`. Elsewhere it can write no file at all if
// `is_strict`, and else any. False without seccomp.
bool confine_to(const char *folder, bool is_strict);
