// The `stack` lever.
#pragma once

#include "runtime/sched/sched.h"

// Shrinks the main thread's stack as `ulimit -s` would have.
void stack_begin_run(struct thread *self);
// The attributes to create the thread with: `given`, or a smaller copy in `space`.
const pthread_attr_t *stack_attributes_for(const struct thread *thread, const pthread_attr_t *given,
                                           pthread_attr_t *space);
