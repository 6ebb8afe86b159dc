// Correct ways to create, end, join and cancel threads.
#include "common/scenario.h"

#include <semaphore.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t cond = PTHREAD_COND_INITIALIZER;
static sem_t posted, never;
static int count;

static void *give_back(void *argument) {
    sem_wait(&posted);
    pthread_exit(argument);
}

static void join_forms(void) {
    void *result = NULL;
    sem_init(&posted, 0, 0);
    pthread_t first = spawn(give_back, &count), second = spawn(give_back, NULL);
    struct timespec soon = after_ms(CLOCK_REALTIME, 10), late = after_ms(CLOCK_MONOTONIC, LONG_MS);
    CHECK(pthread_join(pthread_self(), NULL) == EDEADLK);
    CHECK(pthread_tryjoin_np(first, NULL) == EBUSY);
    CHECK(pthread_timedjoin_np(first, NULL, &soon) == ETIMEDOUT);
    sem_post(&posted);
    sem_post(&posted);
    CHECK(pthread_clockjoin_np(first, &result, CLOCK_MONOTONIC, &late) == 0 && result == &count);
    while (pthread_tryjoin_np(second, NULL) == EBUSY)
        usleep(100);
}

static void *post(void *unused) {
    sem_post(&posted);
    return unused;
}

static void detached(void) {
    sem_init(&posted, 0, 0);
    for (int i = 0; i < 12; i++)
        CHECK(pthread_detach(spawn(post, NULL)) == 0);
    for (int i = 0; i < 12; i++)
        sem_wait(&posted);
}

static pthread_key_t key;

static void destroy(void *rounds_left) {
    pthread_mutex_lock(&mutex);
    exclusive_step();
    count++;
    pthread_mutex_unlock(&mutex);
    pthread_setspecific(key, (void *)((intptr_t)rounds_left - 1));
}

static void *set_key(void *unused) {
    pthread_setspecific(key, (void *)2);
    return unused;
}

static void destructors(void) {
    pthread_key_create(&key, destroy);
    together(3, set_key);
    CHECK(count == 6);
}

static void exit_well(void) {
    _exit(0);
}

static void *outlive(void *first) {
    join((pthread_t)first);
    return NULL;
}

static void main_leaves_first(void) {
    spawn(outlive, (void *)pthread_self());
    pthread_exit(NULL);
}

static void *exit_process(void *unused) {
    atexit(exit_well);
    exit(3);
    return unused;
}

static void exit_from_a_thread(void) {
    spawn(exit_process, NULL);
    pause();
}

static void unlock(void *unused) {
    (void)unused;
    count++;
    CHECK(pthread_mutex_trylock(&mutex) == EBUSY);
    pthread_mutex_unlock(&mutex);
}

static void *wait_for_token(void *token) {
    pthread_mutex_lock(&mutex);
    pthread_cleanup_push(unlock, NULL);
    while (!token || !*(int *)token) {
        pthread_cond_wait(&cond, &mutex);
        // A wait may take the signal and return before the cancellation acts, as it does in glibc 2.43.
        if (!token)
            pthread_cond_signal(&cond);
    }
    pthread_cleanup_pop(1);
    return NULL;
}

static int ends[2];
static pthread_t main_thread;

static void *wait_for_ever(void *way) {
    sigset_t none;
    sigemptyset(&none);
    switch ((intptr_t)way) {
    case 0:
        return wait_for_token(NULL);
    case 1:
        return (void *)(intptr_t)sem_wait(&never);
    case 2:
        return (void *)(intptr_t)pause();
    case 3:
        return (void *)read(ends[0], &(char){0}, 1);
    case 4:
        return join(main_thread);
    case 5:
        return (void *)(intptr_t)wait(NULL);
    case 6:
        return (void *)(intptr_t)sigsuspend(&none);
    default:
        for (;;)
            usleep(0);
    }
}

static void cancel_in_each_wait(void) {
    main_thread = pthread_self();
    sem_init(&never, 0, 0);
    CHECK(pipe(ends) == 0);
    pid_t child = fork();
    if (child == 0) {
        close(ends[1]);
        _exit((int)read(ends[0], &(char){0}, 1));
    }
    for (intptr_t way = 0; way < 8; way++) {
        pthread_t thread = spawn(wait_for_ever, (void *)way);
        sched_yield();
        CHECK(pthread_cancel(thread) == 0 && join(thread) == PTHREAD_CANCELED);
    }
    close(ends[1]);
    reap(child);
    CHECK(count == 1);
}

static void cancel_loses_no_signal(void) {
    int token = 0;
    pthread_t doomed = spawn(wait_for_token, NULL), other = spawn(wait_for_token, &token);
    usleep(1000);
    pthread_mutex_lock(&mutex);
    token = 1;
    pthread_cancel(doomed);
    pthread_cond_signal(&cond);
    pthread_mutex_unlock(&mutex);
    join(doomed);
    join(other);
}

static void *time_out_uncancellably(void *unused) {
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, NULL);
    sem_wait(&posted);
    struct timespec until = after_ms(CLOCK_REALTIME, 10);
    pthread_mutex_lock(&mutex);
    while (pthread_cond_timedwait(&cond, &mutex, &until) != ETIMEDOUT)
        continue;
    pthread_mutex_unlock(&mutex);
    pthread_setcancelstate(PTHREAD_CANCEL_ENABLE, NULL);
    pthread_testcancel();
    return unused;
}

static void cancel_while_disabled(void) {
    sem_init(&posted, 0, 0);
    pthread_t thread = spawn(time_out_uncancellably, NULL);
    pthread_cancel(thread);
    sem_post(&posted);
    CHECK(join(thread) == PTHREAD_CANCELED);
}

static atomic_bool is_spinning;

static void *spin_cancellably(void *unused) {
    pthread_setcanceltype(PTHREAD_CANCEL_ASYNCHRONOUS, NULL);
    for (;;)
        is_spinning = true;
    return unused;
}

static void cancel_asynchronously(void) {
    pthread_t thread = spawn(spin_cancellably, NULL);
    while (!is_spinning)
        usleep(1000);
    CHECK(pthread_cancel(thread) == 0 && join(thread) == PTHREAD_CANCELED);
}

static pthread_barrier_t barrier;

static void *meet_and_count(void *unused) {
    pthread_barrier_wait(&barrier);
    pthread_mutex_lock(&mutex);
    count++;
    pthread_mutex_unlock(&mutex);
    return unused;
}

static void five_hundred(void) {
    pthread_barrier_init(&barrier, NULL, 500);
    together(500, meet_and_count);
    CHECK(count == 500);
}

// Jostle keeps a run on one processor, and the run must not see that.
static void processors_are_as_given(void) {
    cpu_set_t of_process, of_thread;
    CHECK(sched_getaffinity(0, sizeof of_process, &of_process) == 0);
    CHECK(pthread_getaffinity_np(pthread_self(), sizeof of_thread, &of_thread) == 0);
    CHECK(CPU_EQUAL(&of_process, &of_thread));
    sem_init(&posted, 0, 0);
    together(2, post);
}

const struct scenario scenarios[] = {SCENARIO(join_forms),
                                     SCENARIO(detached),
                                     SCENARIO(destructors),
                                     SCENARIO(main_leaves_first),
                                     SCENARIO(exit_from_a_thread),
                                     SCENARIO(cancel_in_each_wait),
                                     SCENARIO(cancel_loses_no_signal),
                                     SCENARIO(cancel_while_disabled),
                                     SCENARIO(cancel_asynchronously),
                                     SCENARIO(five_hundred),
                                     SCENARIO(processors_are_as_given),
                                     {0}};
