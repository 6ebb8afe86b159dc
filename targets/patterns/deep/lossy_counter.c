// A statistic is counted without a lock, in the belief that it can lose no more than one thread's share. It
// can: each thread may overwrite nearly all that the other has counted. That takes four switches.
#include "../pattern.h"

enum { HITS = 3 };

static atomic_int hits;

static void count_hits(void) {
    for (int i = 0; i < HITS; i++)
#ifdef FIXED
        atomic_fetch_add(&hits, 1);
#else
        atomic_store(&hits, atomic_load(&hits) + 1);
#endif
}

int main(void) {
    run_threads(2, count_hits, count_hits);
    assert(atomic_load(&hits) >= HITS);
}
