// Waiters test the flag before they take the lock. One that is overtaken by the broadcast sleeps for ever.
#include "pattern.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t opened = PTHREAD_COND_INITIALIZER;
static atomic_bool is_open;

static void wait_at_gate(void) {
    while (!atomic_load(&is_open)) {
        pthread_mutex_lock(&lock);
#ifdef FIXED
        if (!atomic_load(&is_open))
            pthread_cond_wait(&opened, &lock);
#else
        pthread_cond_wait(&opened, &lock);
#endif
        pthread_mutex_unlock(&lock);
    }
}

static void open_gate(void) {
    pthread_mutex_lock(&lock);
    atomic_store(&is_open, true);
    pthread_cond_broadcast(&opened);
    pthread_mutex_unlock(&lock);
}

int main(int argc, char **argv) {
    run_threads(thread_count(argc, argv), wait_at_gate, open_gate);
}
