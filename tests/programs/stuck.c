// Programs that cannot end, on every schedule or on some.
#include "common/scenario.h"

#include <stdatomic.h>
#include <unistd.h>

static pthread_mutex_t locks[2] = {PTHREAD_MUTEX_INITIALIZER, PTHREAD_MUTEX_INITIALIZER};
static pthread_barrier_t both_hold_one;

static void *lock_crosswise(void *index) {
    pthread_mutex_lock(&locks[index != NULL]);
    pthread_barrier_wait(&both_hold_one);
    pthread_mutex_lock(&locks[index == NULL]);
    return NULL;
}

static void deadlock(void) {
    pthread_barrier_init(&both_hold_one, NULL, 2);
    together(2, lock_crosswise);
}

static void *beat(void *unused) {
    for (;;)
        usleep(100000);
    return unused;
}

static void deadlock_beside_a_heartbeat(void) {
    spawn(beat, NULL);
    deadlock();
}

static void deadlock_beside_a_child(void) {
    if (fork() == 0)
        _exit(pause());
    deadlock();
}

static void deadlock_after_main_left(void) {
    pthread_barrier_init(&both_hold_one, NULL, 2);
    spawn(lock_crosswise, NULL);
    spawn(lock_crosswise, &both_hold_one);
    pthread_exit(NULL);
}

static atomic_int count;

static void *add_carelessly(void *unused) {
    int seen = count;
    pthread_mutex_lock(&locks[0]);
    count = seen + 1;
    pthread_mutex_unlock(&locks[0]);
    return unused;
}

static void livelock_after_a_lost_update(void) {
    together(2, add_carelessly);
    while (count != 2)
        sched_yield();
}

static void endless_loop_after_a_lost_update(void) {
    together(2, add_carelessly);
    while (count != 2)
        continue;
}

static void crash_after_a_lost_update(void) {
    together(2, add_carelessly);
    CHECK(count == 2);
}

// No scheduling point is in this window, so only a stop between two instructions loses the update.
static void *add_with_no_call(void *unused) {
    count = count + 1;
    return unused;
}

static void crash_after_a_preemption(void) {
    together(2, add_with_no_call);
    CHECK(count == 2);
}

const struct scenario scenarios[] = {SCENARIO(deadlock),
                                     SCENARIO(deadlock_beside_a_heartbeat),
                                     SCENARIO(deadlock_beside_a_child),
                                     SCENARIO(deadlock_after_main_left),
                                     SCENARIO(livelock_after_a_lost_update),
                                     SCENARIO(endless_loop_after_a_lost_update),
                                     SCENARIO(crash_after_a_lost_update),
                                     SCENARIO(crash_after_a_preemption),
                                     {0}};
