// What the test programs share. Each lists its scenarios; with no argument it prints their names.
#pragma once

#include <errno.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>
#include <time.h>

#ifdef __cplusplus
extern "C" {
#endif

struct scenario {
    const char *name;
    void (*run)(void);
};
extern const struct scenario scenarios[]; // ended by zeros
#define SCENARIO(function) {#function, function}

// Aborts, since an early timeout would excuse a non-zero exit.
#define CHECK(condition) ((condition) ? (void)0 : check_failed(#condition, __LINE__))
__attribute__((noreturn)) void check_failed(const char *condition, int line);

enum { LONG_MS = 30000 }; // a timeout that is never meant to expire

pthread_t spawn(void *(*start)(void *), void *argument);
void *join(pthread_t thread);
// Runs `count` threads, each given its index, and waits for them.
void together(int count, void *(*start)(void *));
struct timespec after_ms(clockid_t clock, long milliseconds);
int64_t now_ms(clockid_t clock);
// Fails if two threads are ever in here at once.
void exclusive_step(void);
// Zeroed memory that a forked child shares.
void *shared_memory(size_t size);
// Waits for the child, which must exit with 0.
void reap(int child);

#ifdef __cplusplus
}
#endif
