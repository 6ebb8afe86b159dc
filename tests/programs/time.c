// Correct uses of clocks, sleeps and timeouts.
#include "common/scenario.h"

#include <poll.h>
#include <semaphore.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/select.h>
#include <sys/time.h>
#include <sys/timerfd.h>
#include <sys/wait.h>
#include <unistd.h>

static void *sleep_each_way(void *way) {
    int64_t steady = now_ms(CLOCK_MONOTONIC), wall = now_ms(CLOCK_REALTIME);
    struct timespec span = {1, 0}, until = after_ms(CLOCK_MONOTONIC, 1000);
    struct timeval day;
    intptr_t index = (intptr_t)way;
    CHECK((index == 0   ? (int)sleep(1)
           : index == 1 ? usleep(1000000)
           : index == 2 ? nanosleep(&span, NULL)
           : index == 3 ? clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &until, NULL)
           : index == 4 ? poll(NULL, 0, 1000)
                        : select(0, NULL, NULL, NULL, &(struct timeval){1, 0})) == 0);
    CHECK(now_ms(CLOCK_MONOTONIC) >= steady + 1000 && time(NULL) >= wall / 1000 + 1);
    CHECK(gettimeofday(&day, NULL) == 0 && day.tv_sec * 1000 + day.tv_usec / 1000 >= wall + 1000);
    return NULL;
}

static void sleep_forms(void) {
    together(6, sleep_each_way);
}

static void *watch_clock(void *processor) {
    clockid_t clock = processor ? CLOCK_PROCESS_CPUTIME_ID : CLOCK_MONOTONIC;
    for (int64_t began = now_ms(clock); now_ms(clock) < began + 2;)
        continue;
    return NULL;
}

static void waiting_by_the_clock(void) {
    together(2, watch_clock);
}

static void *yield_often(void *unused) {
    for (int i = 0; i < 60000; i++)
        sched_yield();
    return unused;
}

static void long_join_outlasts_yields(void) {
    struct timespec until = after_ms(CLOCK_REALTIME, 5000);
    CHECK(pthread_timedjoin_np(spawn(yield_often, NULL), NULL, &until) == 0);
}

static atomic_bool is_over;

static void *tick(void *unused) {
    while (!is_over)
        usleep(100000);
    return unused;
}

static void *take_steps(void *unused) {
    static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&mutex);
    pthread_mutex_unlock(&mutex);
    return unused;
}

// While a thread is held, short sleeps run out one after another. They must not add up to a long timeout.
static void long_join_outlasts_short_sleeps(void) {
    pthread_t ticker = spawn(tick, NULL);
    struct timespec until = after_ms(CLOCK_REALTIME, 1000);
    CHECK(pthread_timedjoin_np(spawn(take_steps, NULL), NULL, &until) == 0);
    CHECK(now_ms(CLOCK_REALTIME) < until.tv_sec * 1000 + until.tv_nsec / 1000000 - 200);
    is_over = true;
    join(ticker);
}

static void alarm_outlasts_held_threads(void) {
    pthread_t ticker = spawn(tick, NULL);
    alarm(1);
    join(spawn(take_steps, NULL));
    CHECK(alarm(0) == 1);
    is_over = true;
    join(ticker);
}

static void polling_a_child_takes_real_time(void) {
    pid_t child = fork();
    if (child == 0)
        _exit(usleep(30000));
    for (int64_t began = now_ms(CLOCK_MONOTONIC); waitpid(child, NULL, WNOHANG) == 0; sched_yield())
        CHECK(now_ms(CLOCK_MONOTONIC) < began + 1000);
}

static void timer_descriptor_with_a_date(void) {
    static const clockid_t clocks[] = {CLOCK_MONOTONIC, CLOCK_REALTIME};
    sleep(3); // in virtual time, so that both clocks are far from the kernel's
    for (int i = 0; i < 2; i++) {
        int timer = timerfd_create(clocks[i], 0);
        struct itimerspec setting = {.it_value = after_ms(clocks[i], 2)};
        CHECK(timerfd_settime(timer, TFD_TIMER_ABSTIME, &setting, NULL) == 0);
        CHECK(poll(&(struct pollfd){timer, POLLIN, 0}, 1, 2000) == 1);
    }
}

static void post(union sigval semaphore) {
    sem_post(semaphore.sival_ptr);
}

static void timer_with_its_own_thread(void) {
    static sem_t fired;
    sem_init(&fired, 0, 0);
    struct sigevent event = {.sigev_notify = SIGEV_THREAD, .sigev_value.sival_ptr = &fired};
    event.sigev_notify_function = post;
    timer_t timer;
    struct itimerspec setting = {.it_value = after_ms(CLOCK_MONOTONIC, 2)};
    struct timespec until = after_ms(CLOCK_REALTIME, 3000);
    CHECK(timer_create(CLOCK_MONOTONIC, &event, &timer) == 0);
    CHECK(timer_settime(timer, TIMER_ABSTIME, &setting, NULL) == 0);
    CHECK(sem_timedwait(&fired, &until) == 0);
}

const struct scenario scenarios[] = {SCENARIO(sleep_forms),
                                     SCENARIO(waiting_by_the_clock),
                                     SCENARIO(long_join_outlasts_yields),
                                     SCENARIO(long_join_outlasts_short_sleeps),
                                     SCENARIO(alarm_outlasts_held_threads),
                                     SCENARIO(polling_a_child_takes_real_time),
                                     SCENARIO(timer_descriptor_with_a_date),
                                     SCENARIO(timer_with_its_own_thread),
                                     {0}};
