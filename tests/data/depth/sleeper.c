// The main thread takes a long sleep for a join.
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

static int *volatile total;

static void *count(void *unused) {
    ++*total;
    return unused;
}

int main(void) {
    pthread_t worker;
    total = calloc(1, sizeof *total);
    pthread_create(&worker, NULL, count, NULL);
    sleep(30);
#ifdef FIXED
    pthread_join(worker, NULL);
#endif
    free(total);
    total = NULL;
    pthread_exit(NULL);
}
