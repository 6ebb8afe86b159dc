// Correct uses of signals and interval timers.
#include "common/scenario.h"

#include <poll.h>
#include <semaphore.h>
#include <setjmp.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <unistd.h>

static sem_t posted;
static atomic_int handled;

static void note(int number) {
    (void)number;
    handled++;
    sem_post(&posted);
}

static void handle(int number, void (*handler)(int), int flags) {
    sem_init(&posted, 0, 0);
    CHECK(sigaction(number, &(struct sigaction){.sa_handler = handler, .sa_flags = flags}, NULL) == 0);
}

static sigset_t block(int number) {
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, number);
    pthread_sigmask(SIG_BLOCK, &set, NULL);
    return set;
}

static void *await_post(void *unused) {
    while (sem_wait(&posted) != 0)
        CHECK(errno == EINTR);
    return unused;
}

static void start_timer(int which, long microseconds) {
    CHECK(setitimer(which, &(struct itimerval){{0, microseconds}, {0, microseconds}}, NULL) == 0);
}

static void sent_each_way(void) {
    handle(SIGUSR1, note, SA_RESTART);
    for (int way = 0; way < 4; way++) {
        pthread_t waiter = spawn(await_post, NULL);
        CHECK((way == 0   ? raise(SIGUSR1)
               : way == 1 ? kill(getpid(), SIGUSR1)
               : way == 2 ? pthread_kill(waiter, SIGUSR1)
                          : sigqueue(getpid(), SIGUSR1, (union sigval){0})) == 0);
        join(waiter);
    }
}

// The kernel takes this one to a parked thread, while every thread seems to wait for another.
static void sent_by_the_kernel(void) {
    handle(SIGUSR1, note, 0);
    pthread_t waiter = spawn(await_post, NULL);
    sched_yield();
    block(SIGUSR1);
    CHECK(sigqueue(getpid(), SIGUSR1, (union sigval){0}) == 0);
    join(waiter);
}

static void *await_three_posts(void *unused) {
    for (int i = 0; i < 3; i++)
        await_post(NULL);
    return unused;
}

static void real_time_signals_queue(void) {
    handle(SIGRTMIN, note, 0);
    pthread_t waiter = spawn(await_three_posts, NULL);
    for (int i = 0; i < 3; i++)
        pthread_kill(waiter, SIGRTMIN);
    join(waiter);
}

static void *take_signal(void *set) {
    int number = 0;
    CHECK(sigwait(set, &number) == 0 && number == SIGUSR2);
    return NULL;
}

static void waited_for(void) {
    sigset_t set = block(SIGUSR2);
    CHECK(sigtimedwait(&set, NULL, &(struct timespec){0, 1000000}) == -1 && errno == EAGAIN);
    pthread_t waiter = spawn(take_signal, &set);
    kill(getpid(), SIGUSR2);
    join(waiter);
}

static void alarm_ends_each_wait(void) {
    int ends[2];
    sem_t never;
    CHECK(pipe(ends) == 0 && sem_init(&never, 0, 0) == 0);
    handle(SIGALRM, note, 0);
    start_timer(ITIMER_REAL, 50000);
    CHECK(pause() == -1 && errno == EINTR);
    CHECK(sleep(100) > 0);
    CHECK(read(ends[0], &(char){0}, 1) == -1 && errno == EINTR);
    CHECK(poll(&(struct pollfd){ends[0], POLLIN, 0}, 1, -1) == -1 && errno == EINTR);
    CHECK(sem_wait(&never) == -1 && errno == EINTR);
}

static void alarm_ends_waits_with_a_mask(void) {
    sigset_t none;
    sigemptyset(&none);
    handle(SIGALRM, note, 0);
    block(SIGALRM);
    handled = 0;
    alarm(1);
    CHECK(sigsuspend(&none) == -1 && handled == 1);
    alarm(1);
    CHECK(ppoll(NULL, 0, NULL, &none) == -1 && errno == EINTR && handled == 2);
    raise(SIGALRM);
    CHECK(pselect(0, NULL, NULL, NULL, NULL, &none) == -1 && errno == EINTR && handled == 3);
}

static void alarm_ends_a_wait_inside_libc(void) {
    int ends[2];
    CHECK(pipe(ends) == 0);
    FILE *stream = fdopen(ends[0], "r");
    CHECK(stream);
    handle(SIGALRM, note, 0);
    start_timer(ITIMER_REAL, 5000);
    CHECK(fgetc(stream) == EOF && errno == EINTR && handled);
    fclose(stream);
}

static void timers_end_a_loop(void) {
    static const int numbers[] = {SIGALRM, SIGVTALRM, SIGPROF};
    for (int which = 0; which < 3; which++) {
        handle(numbers[which], note, 0);
        start_timer(which, 2000);
        for (int before = handled; handled == before;)
            continue;
        start_timer(which, 0);
    }
}

static sigjmp_buf escape;
static char *page;

static void jump_out(int number) {
    siglongjmp(escape, number);
}

static void open_page(int number) {
    (void)number;
    mprotect(page, 1, PROT_READ | PROT_WRITE);
}

static void own_fault_handlers(void) {
    page = mmap(NULL, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    handle(SIGSEGV, jump_out, 0);
    if (!sigsetjmp(escape, 1))
        CHECK(*(volatile char *)page == 1);
    handle(SIGSEGV, open_page, 0);
    *(volatile char *)page = 1;
    handle(SIGTRAP, note, 0);
    raise(SIGTRAP);
    join(spawn(await_post, NULL));
}

const struct scenario scenarios[] = {SCENARIO(sent_each_way),
                                     SCENARIO(sent_by_the_kernel),
                                     SCENARIO(real_time_signals_queue),
                                     SCENARIO(waited_for),
                                     SCENARIO(alarm_ends_each_wait),
                                     SCENARIO(alarm_ends_waits_with_a_mask),
                                     SCENARIO(alarm_ends_a_wait_inside_libc),
                                     SCENARIO(timers_end_a_loop),
                                     SCENARIO(own_fault_handlers),
                                     {0}};
