// Keeps calls with generated arguments from doing harm. It guards against accidents, and is no sandbox for
// hostile code.
#pragma once

#include <stdbool.h>

// From now on this process can start no program, open no socket, signal no other process, and take little
// more memory. Where the kernel has Landlock, it can also write only under `folder`. False without seccomp.
bool confine_to(const char *folder);
