// Randomness that can be drawn again. The imports get theirs from the case's seed. A run mixes in a key of
// its own, which is fresh unless the tape pins it.
#pragma once

#include "runtime/base/base.h"

// False if the caller is to ask the kernel.
bool entropy_fill(void *to, size_t size);
