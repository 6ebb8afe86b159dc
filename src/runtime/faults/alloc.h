// The `alloc` lever, and the scheduling point of every allocator call.
#pragma once

#include "runtime/sched/sched.h"

void alloc_begin_run(void);
void alloc_request(struct thread *self, const struct choice *choice);
// Under Python, failures are allowed only while the target's own code runs.
void alloc_allow_failures(bool allowed);
// True if an allocation was made to fail at this thread's latest scheduling point.
bool alloc_just_failed(const struct thread *self);

// The point before an allocation. False if the allocation is to fail.
bool alloc_point(struct thread *self, enum point_kind kind, uintptr_t caller);
