// A case names its files by absolute paths. When it lies in a copy of the project, these point it at that
// copy.
#pragma once

#include "finding/case.h"

// Moves the paths of the case's target to the checkout that its folder is in, if that is another. Returns
// that checkout's folder, which the caller frees, or NULL.
char *checkout_follow(struct saved_case *saved);
// Has the target work in this folder, and use that folder's copies of the files that were under its own.
void checkout_move_to(struct target *target, const char *folder);
