#pragma once

#include "exec/target.h"

// Sets target->python to the real executable behind the name, past any shim, and for a sanitizer finds
// libpython.
bool interpreter_find(struct target *target, struct error *error);
