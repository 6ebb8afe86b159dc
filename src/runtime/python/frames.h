// Questions about the calling thread's Python frames. Each is safe at any moment.
#pragma once

#include "runtime/python/api.h"

long frames_depth(void);
// Whether the innermost is the user's own, and not of the standard library or an installed package.
bool frames_are_in_users_code(void);
