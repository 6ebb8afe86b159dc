// The locks that a thread holds, by address. Besides those that the runtime wraps there are inline ones,
// which are only guessed from how a byte is used. Something counts as a lock only once its taker has let it
// go, so a semaphore that carries a signal, or a flag that is set once, guards nothing.
#pragma once

#include "runtime/trace/access.h"

bool lock_sets_start(void);
void lock_set_note_inline(const struct thread *self, uintptr_t byte, bool takes, struct execution at);
// The memory is being freed or filled, and any lock in it with it.
void lock_set_note_overwritten(const struct thread *self, uintptr_t start, size_t size);
// Names the thread's present set. 0 is the empty one.
uint32_t lock_set_of(uint32_t thread);

struct common_locks {
    bool has_inline;
    uintptr_t lock; // the outermost that keeps the two apart, or 0
    // Where each took it, or else the outermost inline one. With no instruction, `nth` is the step before.
    struct execution earlier, own;
};
// Compares another thread's earlier set with this thread's present one.
struct common_locks lock_sets_compare(uint32_t earlier, uint32_t thread);

// The thread has let go of a lock, and its next step comes right after.
DECLARE_HOOK(on_region_end, void, (const struct thread *self, uintptr_t lock));
