// Peterson's lock, with its first two stores in the wrong order. One thread must be stopped between them, and
// the other while it is inside: three switches.
#include "../pattern.h"

#include <sched.h>

static atomic_bool wants[2];
static atomic_int turn, inside;

static void pass_through(int self) {
#ifdef FIXED
    atomic_store(&wants[self], true);
    atomic_store(&turn, !self);
#else
    atomic_store(&turn, !self);
    atomic_store(&wants[self], true);
#endif
    while (atomic_load(&wants[!self]) && atomic_load(&turn) != self)
        sched_yield();
    int others = atomic_fetch_add(&inside, 1);
    assert(others == 0);
    atomic_fetch_sub(&inside, 1);
    atomic_store(&wants[self], false);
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
