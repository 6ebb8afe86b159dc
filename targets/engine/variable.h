// The engine's own view of a variable: a queue of claims, granted in order to many readers or to one writer.
// Any thread may call.
#ifndef SPECIMEN_VARIABLE_H
#define SPECIMEN_VARIABLE_H

#include <pthread.h>
#include <stdbool.h>
#include <stddef.h>

struct claim {
    struct variable *variable;
    bool writes;
    struct task *task;
    struct claim *next;
};

struct variable {
    pthread_mutex_t lock;
    pthread_cond_t written;
    struct claim *waiting, **waiting_end;
    size_t readers;
    bool has_writer;
    size_t unfinished_writes; // Granted or waiting.
    struct task *deletion;    // Made in advance, so that deleting cannot fail.
};

void variable_init(struct variable *variable);
void variable_destroy(struct variable *variable);

// Each returns the claims that it led to being granted, linked by `next`.
struct claim *variable_claim(struct claim *claim);
struct claim *variable_release(const struct claim *claim);

#endif
