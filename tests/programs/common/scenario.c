#include "scenario.h"

#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>

void check_failed(const char *condition, int line) {
    fprintf(stderr, "line %d: %s is false\n", line, condition);
    abort();
}

pthread_t spawn(void *(*start)(void *), void *argument) {
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, start, argument) == 0);
    return thread;
}

void *join(pthread_t thread) {
    void *result = NULL;
    CHECK(pthread_join(thread, &result) == 0);
    return result;
}

void together(int count, void *(*start)(void *)) {
    pthread_t threads[count];
    for (intptr_t i = 0; i < count; i++)
        threads[i] = spawn(start, (void *)i);
    for (int i = 0; i < count; i++)
        join(threads[i]);
}

struct timespec after_ms(clockid_t clock, long milliseconds) {
    struct timespec now;
    clock_gettime(clock, &now);
    long nanoseconds = now.tv_nsec + milliseconds % 1000 * 1000000;
    return (struct timespec){now.tv_sec + milliseconds / 1000 + nanoseconds / 1000000000,
                             nanoseconds % 1000000000};
}

int64_t now_ms(clockid_t clock) {
    struct timespec now = after_ms(clock, 0);
    return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

void exclusive_step(void) {
    static atomic_int inside;
    CHECK(++inside == 1);
    sched_yield();
    inside--;
}

void *shared_memory(size_t size) {
    void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    CHECK(memory != MAP_FAILED);
    return memory;
}

void reap(int child) {
    int status = -1;
    while (waitpid(child, &status, 0) < 0)
        CHECK(errno == EINTR);
    CHECK(status == 0);
}

int main(int argc, char **argv) {
    for (const struct scenario *scenario = scenarios; scenario->name; scenario++) {
        if (argc < 2) {
            puts(scenario->name);
        } else if (strcmp(argv[1], scenario->name) == 0) {
            scenario->run();
            return 0;
        }
    }
    return argc < 2 ? 0 : 2;
}
