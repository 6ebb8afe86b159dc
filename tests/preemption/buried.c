// Usage: buried locked|checked [fixed]
// One race that the search must rank well: among many accesses under an inline lock, or behind a check.
#undef NDEBUG
#include <assert.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <string.h>

#define FOUR(statement) statement statement statement statement
#define MANY(statement) FOUR(FOUR(FOUR(FOUR(statement))))

static atomic_uchar lock, has_started;
static volatile int guarded, counter, value = 1;
static volatile int *volatile resource = &value;
static bool is_fixed;

static void swap_lock(unsigned char from, unsigned char to) {
    for (unsigned char seen = from; !atomic_compare_exchange_strong(&lock, &seen, to); seen = from)
        sched_yield();
}

static void *locked(void *unused) {
    atomic_exchange(&has_started, 1); // an atomic byte that is no lock
    swap_lock(0, 1);
    MANY(guarded += 1;)
    if (!is_fixed)
        swap_lock(1, 0);
    counter += 1;
    if (is_fixed)
        swap_lock(1, 0);
    return unused;
}

// Whichever thread comes second writes nothing, so no trace shows a write that could overtake the reads.
static void *checked(void *unused) {
    if (is_fixed)
        swap_lock(0, 1);
    if (resource) {
        assert(*resource == 1);
        resource = NULL;
    }
    if (is_fixed)
        swap_lock(1, 0);
    return unused;
}

int main(int argc, char **argv) {
    assert(argc > 1);
    void *(*work)(void *) = strcmp(argv[1], "locked") == 0 ? locked : checked;
    is_fixed = argc > 2;
    pthread_t threads[2];
    for (int i = 0; i < 2; i++)
        assert(pthread_create(&threads[i], NULL, work, NULL) == 0);
    for (int i = 0; i < 2; i++)
        pthread_join(threads[i], NULL);
    assert(work == checked || counter == 2);
}
