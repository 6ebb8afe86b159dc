// Exits with status 7. Two threads count without a lock, and a lost count makes that 6.
#include <pthread.h>
#include <stdatomic.h>

static atomic_int total = 5;

static void *count(void *unused) {
#ifdef FIXED
    total++;
#else
    total = total + 1;
#endif
    return unused;
}

int main(void) {
    pthread_t worker;
    pthread_create(&worker, NULL, count, NULL);
    count(NULL);
    pthread_join(worker, NULL);
    return total;
}
