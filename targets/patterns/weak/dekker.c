// Dekker's lock, with no fence between raising one's own flag and reading the other's. Every interleaving is
// safe, but the processor may let the read pass the write.
#include "../pattern.h"

#include <sched.h>

static atomic_bool wants[2];
static atomic_int turn, inside;

static void raise_flag(int self) {
    atomic_store_explicit(&wants[self], true, memory_order_release);
#ifdef FIXED
    atomic_thread_fence(memory_order_seq_cst);
#endif
}

static void pass_through(int self) {
    raise_flag(self);
    while (atomic_load_explicit(&wants[!self], memory_order_acquire)) {
        if (atomic_load_explicit(&turn, memory_order_acquire) == self) {
            sched_yield();
            continue;
        }
        atomic_store_explicit(&wants[self], false, memory_order_release);
        while (atomic_load_explicit(&turn, memory_order_acquire) != self)
            sched_yield();
        raise_flag(self);
    }
    int others = atomic_fetch_add(&inside, 1);
    assert(others == 0);
    atomic_fetch_sub(&inside, 1);
    atomic_store_explicit(&turn, !self, memory_order_release);
    atomic_store_explicit(&wants[self], false, memory_order_release);
}

static void first(void) {
    pass_through(0);
}

static void second(void) {
    pass_through(1);
}

int main(void) {
    run_threads(2, first, second);
}
