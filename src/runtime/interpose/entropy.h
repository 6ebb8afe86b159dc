// Randomness from the case's seed in place of the kernel's, so that every run draws the same bytes.
#pragma once

#include "runtime/base/base.h"

// False if the caller is to ask the kernel.
bool entropy_fill(void *to, size_t size);
