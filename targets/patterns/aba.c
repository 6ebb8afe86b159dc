// A lock-free stack of buffers. If the top is popped and pushed back during a pop, that pop's
// compare-and-swap still succeeds, and installs a successor that is now in use. The repair counts changes
// beside the top.
#include "pattern.h"

#include <stdint.h>

enum { BUFFER_COUNT = 2 * MAX_THREADS };

static struct {
    _Atomic uint32_t next;
    atomic_bool in_use;
} buffers[BUFFER_COUNT];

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

static uint32_t take(void) {
    uint64_t seen;
    do
        seen = atomic_load(&top);
    while (!replace_top(seen, atomic_load(&buffers[(uint32_t)seen].next)));
    bool was_in_use = atomic_exchange(&buffers[(uint32_t)seen].in_use, true);
    assert(!was_in_use);
    return (uint32_t)seen;
}

static void give_back(uint32_t index) {
    atomic_store(&buffers[index].in_use, false);
    uint64_t seen;
    do {
        seen = atomic_load(&top);
        atomic_store(&buffers[index].next, (uint32_t)seen);
    } while (!replace_top(seen, index));
}

// Keeps one buffer for its result.
static void work(void) {
    uint32_t scratch = take();
    take();
    give_back(scratch);
}

int main(int argc, char **argv) {
    for (uint32_t i = 0; i < BUFFER_COUNT; i++)
        atomic_init(&buffers[i].next, i + 1);
    run_threads(thread_count(argc, argv), work, work);
}
