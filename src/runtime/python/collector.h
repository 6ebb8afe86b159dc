// The garbage collector. We never call it: we raise its counts, as more allocations would have, and CPython
// starts it at the next place where it tests them, unless it is disabled.
#pragma once

#include "runtime/python/api.h"

enum { OLDEST_GENERATION = 2 };

// The thread is about to allocate an object, and a collection can be made due.
DECLARE_HOOK(on_object_allocation, void, (struct thread * self));
// A collection starts, on a build with the GIL. The hook runs inside the runtime, and may walk the
// generations.
DECLARE_HOOK(check_collection, void, (int generation));
// A collection starts or stops, and the hook may run Python code. Returns false with an exception set.
DECLARE_HOOK(act_on_collection, bool, (bool starts));

// Makes a collection of this generation due, on behalf of this lever.
void collector_make_due(int generation, enum lever lever);
// From the object allocator, after its scheduling point.
void collector_on_allocation(struct thread *self);

// A link in a generation's circular list of tracked objects.
struct gc_node;
const struct gc_node *gc_generation_head(int generation);
const struct gc_node *gc_node_next(const struct gc_node *node);
const struct gc_node *gc_node_previous(const struct gc_node *node);
const object *gc_node_object(const struct gc_node *node);
// The bytes that a link takes, before its object.
size_t gc_head_size(void);
