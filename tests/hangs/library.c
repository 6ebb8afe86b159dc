// A library with a pool of idle threads, and the usual ways to hang under Python. The workloads call it
// through ctypes, which keeps the GIL for a PyDLL and releases it for a CDLL.
#include <Python.h>

#include <linux/futex.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
static atomic_int is_done;

static void start(void *(*function)(void *), long argument) {
    pthread_t thread;
    pthread_create(&thread, NULL, function, (void *)argument);
    pthread_detach(thread);
}

static void wait_for_a_while(pthread_cond_t *cond, pthread_mutex_t *held, long milliseconds) {
    struct timespec until;
    clock_gettime(CLOCK_REALTIME, &until);
    long nanoseconds = until.tv_nsec + milliseconds * 1000000;
    until = (struct timespec){until.tv_sec + nanoseconds / 1000000000, nanoseconds % 1000000000};
    pthread_cond_timedwait(cond, held, &until);
}

static void *idle(void *milliseconds) {
    pthread_mutex_t own = PTHREAD_MUTEX_INITIALIZER;
    pthread_cond_t work = PTHREAD_COND_INITIALIZER;
    for (pthread_mutex_lock(&own);;)
        wait_for_a_while(&work, &own, (long)milliseconds);
    return NULL;
}

// As OpenMP runtimes wait, out of sight of any wrapper.
static void raw_futex(atomic_int *word, long operation, long value) {
#ifdef __x86_64__
    register long timeout __asm__("r10") = 0;
    long number = SYS_futex;
    __asm__ volatile("syscall"
                     : "+a"(number)
                     : "D"(word), "S"(operation), "d"(value), "r"(timeout)
                     : "rcx", "r11", "memory");
#else
    syscall(SYS_futex, word, operation, value, NULL);
#endif
}

static void *idle_in_kernel(void *unused) {
    for (atomic_int work = 0;;)
        raw_futex(&work, FUTEX_WAIT_PRIVATE, 0);
    return unused;
}

void start_pool(void) {
    start(idle, 20);
    start(idle, 10000);
}

void start_kernel_pool(void) {
    start(idle_in_kernel, 0);
}

static void *finish(void) {
    pthread_mutex_lock(&mutex);
    is_done = true;
    pthread_cond_broadcast(&changed);
    pthread_mutex_unlock(&mutex);
    raw_futex(&is_done, FUTEX_WAKE_PRIVATE, 1);
    return NULL;
}

static void *call_back(void *unused) {
    (void)unused;
    PyGILState_Release(PyGILState_Ensure());
    return finish();
}

static void *take_time(void *seconds) {
    for (long i = 0; i < (long)seconds; i++)
        sleep(1);
    return finish();
}

static void *read_input(void *fd) {
    char byte;
    return read((int)(long)fd, &byte, 1) == 1 ? finish() : NULL;
}

// A task is one of three kinds. With negative seconds it is the caller's own, who calls finish_task().
static void submit(long seconds, long fd) {
    if (seconds >= 0)
        start(fd ? read_input : seconds ? take_time : call_back, fd ? fd : seconds);
}

void await_by_condition(long seconds, long fd) {
    submit(seconds, fd);
    pthread_mutex_lock(&mutex);
    while (!is_done)
        pthread_cond_wait(&changed, &mutex);
    pthread_mutex_unlock(&mutex);
}

void await_by_polling(long seconds, long fd) {
    submit(seconds, fd);
    pthread_mutex_lock(&mutex);
    while (!is_done)
        wait_for_a_while(&changed, &mutex, 100);
    pthread_mutex_unlock(&mutex);
}

void await_by_yielding(long seconds, long fd) {
    for (submit(seconds, fd); !is_done;)
        sched_yield();
}

void await_by_spinning(long seconds, long fd) {
    for (submit(seconds, fd); !is_done;)
        continue;
}

void await_in_kernel(long seconds, long fd) {
    for (submit(seconds, fd); !is_done;)
        raw_futex(&is_done, FUTEX_WAIT_PRIVATE, 0);
}

void yield_often(long times) {
    while (times--)
        sched_yield();
}

void nap_often(long times) {
    while (times--)
        usleep(1000);
}

void finish_task(void) {
    finish();
}

void give_up_waiting(long seconds) {
    submit(0, 0);
    pthread_mutex_lock(&mutex);
    wait_for_a_while(&changed, &mutex, 1000 * seconds);
    pthread_mutex_unlock(&mutex);
}

int work_is_quick;

// As an import does.
static void let_others_run(void) {
    PyThreadState *state = PyEval_SaveThread();
    if (!work_is_quick)
        usleep(1000);
    PyEval_RestoreThread(state);
}

void under_once(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, let_others_run);
}

void under_mutex(void) {
    pthread_mutex_lock(&mutex);
    let_others_run();
    pthread_mutex_unlock(&mutex);
}

void under_rwlock(void) {
    static pthread_rwlock_t lock = PTHREAD_RWLOCK_INITIALIZER;
    static int callers;
    callers++ ? pthread_rwlock_wrlock(&lock) : pthread_rwlock_rdlock(&lock);
    let_others_run();
    pthread_rwlock_unlock(&lock);
}

void hold_mutex(void) {
    pthread_mutex_lock(&mutex);
    sleep(1); // NOLINT(clang-analyzer-unix.BlockInCriticalSection): holding it is the purpose.
    pthread_mutex_unlock(&mutex);
}
