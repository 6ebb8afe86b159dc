// Exit statuses for `git bisect run`, to which 2 would mean a bad commit.
#pragma once

#include <stdbool.h>

// Turns "could not tell" into git's status for skipping a commit, if that was asked for or git is seen to
// bisect.
int bisect_status(int status, bool was_asked_for);
