// Buyers check the stock and take from it in two steps. There is one item too few.
#include "pattern.h"

static atomic_int stock;

static void buy(void) {
    int left = atomic_load(&stock);
#ifdef FIXED
    while (left > 0 && !atomic_compare_exchange_weak(&stock, &left, left - 1))
        continue;
#else
    if (left > 0)
        atomic_fetch_sub(&stock, 1);
#endif
}

int main(int argc, char **argv) {
    int count = thread_count(argc, argv);
    atomic_store(&stock, count - 1);
    run_threads(count, buy, buy);
    assert(atomic_load(&stock) == 0);
}
