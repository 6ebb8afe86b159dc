// Finds the other half of a race: the access that overtakes a thread which is stopped at an instruction.
#pragma once

#include "finding/runner.h"

struct partner {
    struct thread_stacks at; // owned
    bool writes, frees;
    bool is_past_access; // The stopped thread has already made its own access.
    bool own_writes;     // That access is a write.
    bool is_unlocked;    // If not, the pause only changed the order in which the threads got a lock.
};

// For the plan's pause with this index, which acts at an instruction. False if no trace shows a partner.
// It also adds to `rivals`, as rivals_add() does.
bool partner_find(struct runner *runner, const struct plan *plan, size_t index,
                  const struct made_choice *pause, struct partner *partner, struct stack *rivals);
// For a pause at a call, after which `thread` fails: the last write by another thread's extension code that
// it came upon. False if a trace shows none.
bool partner_find_writer(struct runner *runner, const struct plan *plan, long thread,
                         struct partner *partner);
void partner_free(struct partner *partner);
