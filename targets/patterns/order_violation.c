// Writers announce a value before they store it. The reader fails only if it comes after some announcement
// and before every store.
#include "pattern.h"

static atomic_bool ready;
static atomic_int value;

static void publish(void) {
#ifdef FIXED
    atomic_store(&value, 42);
    atomic_store(&ready, true);
#else
    atomic_store(&ready, true);
    atomic_store(&value, 42);
#endif
}

static void consume(void) {
    if (atomic_load(&ready))
        assert(atomic_load(&value) == 42);
}

int main(int argc, char **argv) {
    run_threads(thread_count(argc, argv), publish, consume);
}
