// Usage: hidden PLACE [fixed]
// One race, in a place that a trace could overlook because of a run's length, an access's size or a run's
// end.
#undef NDEBUG
#include <assert.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

static bool is_fixed;
static pthread_mutex_t repair = PTHREAD_MUTEX_INITIALIZER;
static volatile int counter;

static void enter(void) {
    if (is_fixed)
        pthread_mutex_lock(&repair);
}

static void leave(void) {
    if (is_fixed)
        pthread_mutex_unlock(&repair);
}

static void run_both(void *(*first)(void *), void *(*second)(void *)) {
    pthread_t threads[2];
    assert(pthread_create(&threads[0], NULL, first, (void *)0) == 0);
    assert(pthread_create(&threads[1], NULL, second, (void *)1) == 0);
    for (int i = 0; i < 2; i++)
        pthread_join(threads[i], NULL);
}

static void *add(void *unused) {
    enter();
    int seen = counter;
    counter = seen + 1;
    leave();
    return unused;
}

static void add_twice(void *(*work)(void *)) {
    run_both(work, work);
    assert(counter == 2);
}

static void before_exit(void) {
    add_twice(add);
    _exit(0);
}

static void before_raw_exit(void) {
    add_twice(add);
    syscall(SYS_exit_group, 0);
}

static void *add_under_own_locks(void *number) {
    enum { HELD = 40 };
    static pthread_mutex_t own[2][HELD];
    for (int i = 0; i < HELD; i++)
        pthread_mutex_lock(&own[(long)number][i]);
    add(NULL);
    for (int i = 0; i < HELD; i++)
        pthread_mutex_unlock(&own[(long)number][i]);
    return NULL;
}

static void under_other_locks(void) {
    add_twice(add_under_own_locks);
}

static void *add_as_reader(void *unused) {
    static pthread_rwlock_t lock = PTHREAD_RWLOCK_INITIALIZER;
    pthread_rwlock_rdlock(&lock);
    add(NULL);
    pthread_rwlock_unlock(&lock);
    return unused;
}

static void under_a_read_lock(void) {
    add_twice(add_as_reader);
}

static sem_t tokens;

static void *add_after_signal(void *unused) {
    sem_post(&tokens);
    sem_wait(&tokens);
    return add(unused);
}

static void after_a_semaphore(void) {
    sem_init(&tokens, 0, 0);
    add_twice(add_after_signal);
}

enum { TABLE_ENTRIES = 1 << 20, LATE_ENTRY = TABLE_ENTRIES - 1000 };
static const char *volatile table[TABLE_ENTRIES];

static void *use_entry(void *unused) {
    enter();
    if (table[LATE_ENTRY])
        assert(*table[LATE_ENTRY] == 'e');
    leave();
    return unused;
}

static void *clear_at_once(void *unused) {
    static volatile size_t size = sizeof table;
    enter();
    memset((void *)table, 0, size);
    leave();
    return unused;
}

static void *clear_in_a_loop(void *unused) {
    enter();
    for (size_t i = 0; i < TABLE_ENTRIES; i++)
        table[i] = NULL;
    leave();
    return unused;
}

static void in_a_long_range(void) {
    table[LATE_ENTRY] = "entry";
    run_both(use_entry, clear_at_once);
}

static void in_a_long_loop(void) {
    table[LATE_ENTRY] = "entry";
    run_both(use_entry, clear_in_a_loop);
}

static void *name_file(void *number) {
    static char path[32];
    enter();
    snprintf(path, sizeof path, "%ld.log", (long)number);
    assert(strtol(path, NULL, 10) == (long)number);
    leave();
    return NULL;
}

static void inside_libc(void) {
    run_both(name_file, name_file);
}

__attribute__((noinline)) static void increment(volatile int *count) {
    int seen = *count;
    *count = seen + 1;
}

// The instructions that race have by then run too often for a breakpoint to count them from the start.
static void *add_after_own_work(void *unused) {
    volatile int own = 0;
    pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    for (int i = 0; i < 30000; i++) {
        pthread_mutex_lock(&lock);
        increment(&own);
        pthread_mutex_unlock(&lock);
    }
    enter();
    increment(&counter);
    leave();
    return unused;
}

static void after_many_points(void) {
    add_twice(add_after_own_work);
}

// More pages than one window of the history takes. Each loop is too short to be a hot one.
static void *add_after_many_pages(void *unused) {
    enum { ROUNDS = 12, PAGES = 3000, PAGE = 4096 };
    const volatile char *pages =
        mmap(NULL, (size_t)ROUNDS * PAGES * PAGE, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    assert(pages != MAP_FAILED);
    for (int round = 0; round < ROUNDS; round++) {
        for (int i = 0; i < PAGES; i++, pages += PAGE)
            (void)*pages;
        void *volatile scratch = malloc(1);
        free(scratch);
    }
    return add(unused);
}

static void across_windows(void) {
    run_both(add, add_after_many_pages);
    assert(counter == 2);
}

static int taken, given;
static pthread_mutex_t ledger = PTHREAD_MUTEX_INITIALIZER;

static void *audit(void *unused) {
    enter();
    pthread_mutex_lock(&ledger);
    assert(taken == given);
    pthread_mutex_unlock(&ledger);
    leave();
    return unused;
}

static void book(int *entry) {
    pthread_mutex_lock(&ledger);
    ++*entry;
    pthread_mutex_unlock(&ledger);
}

static void in_the_last_round(void) {
    enum { ROUNDS = 20000 };
    pthread_t auditor;
    for (int round = 1; round <= ROUNDS; round++) {
        if (round == ROUNDS)
            assert(pthread_create(&auditor, NULL, audit, NULL) == 0);
        enter();
        book(&taken);
        book(&given);
        leave();
    }
    pthread_join(auditor, NULL);
}

int main(int argc, char **argv) {
    static const struct {
        const char *name;
        void (*run)(void);
    } places[] = {{"exit", before_exit},
                  {"raw-exit", before_raw_exit},
                  {"other-locks", under_other_locks},
                  {"read-lock", under_a_read_lock},
                  {"semaphore", after_a_semaphore},
                  {"long-range", in_a_long_range},
                  {"long-loop", in_a_long_loop},
                  {"libc", inside_libc},
                  {"many-points", after_many_points},
                  {"windows", across_windows},
                  {"last-round", in_the_last_round}};
    is_fixed = argc > 2;
    for (size_t i = 0; argc > 1 && i < sizeof places / sizeof *places; i++)
        if (strcmp(argv[1], places[i].name) == 0) {
            places[i].run();
            return 0;
        }
    return 2;
}
