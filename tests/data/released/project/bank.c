// The program of the stored cases. Their tapes count its calls, so it must not change.
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

static pthread_mutex_t left = PTHREAD_MUTEX_INITIALIZER, right = PTHREAD_MUTEX_INITIALIZER;
static int balance;

static void run_both(void *(*first)(void *), void *(*second)(void *), void *argument) {
    pthread_t threads[2];
    pthread_create(&threads[0], NULL, first, argument);
    pthread_create(&threads[1], NULL, second, argument);
    pthread_join(threads[0], NULL);
    pthread_join(threads[1], NULL);
}

static void *transfer(pthread_mutex_t *from, pthread_mutex_t *to) {
    pthread_mutex_lock(from);
    pthread_mutex_lock(to);
    pthread_mutex_unlock(to);
    pthread_mutex_unlock(from);
    return NULL;
}

static void *rightwards(void *unused) {
    (void)unused;
    return transfer(&left, &right);
}

static void *leftwards(void *unused) {
    (void)unused;
    return transfer(&right, &left);
}

static void *audit(void *unused) {
    (void)unused;
    if (pthread_mutex_trylock(&left))
        pthread_mutex_lock(&left);
    pthread_mutex_unlock(&left);
    return NULL;
}

void *deposit(void *amount);

static void open_account(void) {
    volatile char *account = malloc(24);
    *account = 1;
    free((void *)account);
}

static void close_twice(void) {
    void *volatile account = malloc(24);
    free(account);
    free(account); // NOLINT(clang-analyzer-unix.Malloc): the bug
}

int main(int count, char **words) {
    const char *name = count > 1 ? words[1] : "";
    if (!strcmp(name, "transfer"))
        run_both(rightwards, leftwards, NULL);
    else if (!strcmp(name, "open"))
        open_account();
    else if (!strcmp(name, "close"))
        close_twice();
    else if (!strcmp(name, "deposit")) {
        run_both(deposit, deposit, &balance);
        if (balance != 2)
            abort();
    } else
        run_both(rightwards, audit, NULL);
    return 0;
}
