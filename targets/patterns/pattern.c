#include "pattern.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int thread_count(int argc, char **argv) {
    if (argc < 2)
        return MIN_THREADS;
    char *end;
    long count = strtol(argv[1], &end, 10);
    if (argc > 2 || *end || count < MIN_THREADS || count > MAX_THREADS) {
        fprintf(stderr, "usage: %s [THREADS], with %d to %d threads\n", argv[0], MIN_THREADS, MAX_THREADS);
        exit(2);
    }
    return (int)count;
}

static void *run_body(void *body) {
    (*(void (**)(void))body)();
    return NULL;
}

void run_threads(int count, void (*most)(void), void (*last)(void)) {
    pthread_t threads[MAX_THREADS];
    for (int i = 0; i < count; i++) {
        int error = pthread_create(&threads[i], NULL, run_body, i < count - 1 ? &most : &last);
        if (error) {
            fprintf(stderr, "cannot start a thread: %s\n", strerror(error));
            exit(2);
        }
    }
    for (int i = 0; i < count; i++)
        pthread_join(threads[i], NULL);
}
