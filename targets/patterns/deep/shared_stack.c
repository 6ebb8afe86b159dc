// A lock-free stack from which three threads each borrow one buffer. For its ABA to bite, one is stopped in
// its pop, and the other two both hold a buffer before the earlier gives its own back: four switches.
#include "../pattern.h"

#include <stdint.h>

enum { THREADS = 3 };

static struct {
    _Atomic uint32_t next;
    atomic_bool in_use;
} buffers[THREADS + 1];

// The low half is the top buffer's index.
static _Atomic uint64_t top;

static bool replace_top(uint64_t seen, uint32_t index) {
#ifdef FIXED
    uint64_t changes = (seen >> 32) + 1;
#else
    uint64_t changes = 0;
#endif
    return atomic_compare_exchange_strong(&top, &seen, changes << 32 | index);
}

static void borrow(void) {
    uint64_t seen;
    do
        seen = atomic_load(&top);
    while (!replace_top(seen, atomic_load(&buffers[(uint32_t)seen].next)));
    uint32_t index = (uint32_t)seen;
    bool was_in_use = atomic_exchange(&buffers[index].in_use, true);
    assert(!was_in_use);

    atomic_store(&buffers[index].in_use, false);
    do {
        seen = atomic_load(&top);
        atomic_store(&buffers[index].next, (uint32_t)seen);
    } while (!replace_top(seen, index));
}

int main(void) {
    for (uint32_t i = 0; i <= THREADS; i++)
        atomic_init(&buffers[i].next, i + 1);
    run_threads(THREADS, borrow, borrow);
    uint32_t count = 0;
    for (uint32_t at = (uint32_t)top; at <= THREADS && count <= THREADS + 1; at = buffers[at].next)
        count++;
    assert(count == THREADS + 1);
}
