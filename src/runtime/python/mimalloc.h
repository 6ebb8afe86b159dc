// Free-threaded builds must keep their objects in mimalloc, under CPython's debug allocator. These functions
// stand between that and our hooks, and have freed blocks checked all the same.
#pragma once

#include "runtime/python/api.h"

// Puts the checks in front of the allocator, if it is the debug allocator of a free-threaded build.
void mimalloc_check(struct allocator *allocator, bool holds_objects);
