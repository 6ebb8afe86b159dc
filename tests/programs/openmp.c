// What gcc makes of `omp parallel` with a critical section and a barrier.
#include "common/scenario.h"

void GOMP_parallel(void (*body)(void *), void *data, unsigned threads, unsigned flags);
void GOMP_critical_start(void);
void GOMP_critical_end(void);
void GOMP_barrier(void);

enum { TEAM = 3 };

static void count(void *total) {
    GOMP_critical_start();
    ++*(int *)total;
    GOMP_critical_end();
    GOMP_barrier();
    CHECK(*(int *)total == TEAM);
}

static void two_regions(void) {
    for (int region = 0; region < 2; region++)
        GOMP_parallel(count, &(int){0}, TEAM, 0);
}

const struct scenario scenarios[] = {SCENARIO(two_regions), {0}};
