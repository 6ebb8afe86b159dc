// Who runs next, by the policy that sched.h states. Callers hold the scheduler's lock.
#pragma once

#include "runtime/sched/sched.h"

#define QUANTUM (10 * MILLISECOND)
#define PAUSED_RANK (INT64_C(1) << 16)

// The best runnable thread, or NULL. It first wakes those that are due. `incumbent` wins ties, and may be
// NULL.
struct thread *policy_choose(struct thread *incumbent);
// Charges for the yield. Returns `self` if no other thread should go first.
struct thread *policy_choose_after_yield(struct thread *self);
