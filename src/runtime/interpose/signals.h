#pragma once

#include <signal.h>
#include <stdbool.h>

// Sets the caller's mask. True if that let a pending signal's handler run.
bool signals_swap_mask(const sigset_t *mask, sigset_t *before);
