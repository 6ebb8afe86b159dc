// Correct uses of a thread that was started before main(), so that each run gets a copy of it.
#include "common/pool.h"
#include "common/scenario.h"

#include <semaphore.h>
#include <stdatomic.h>
#include <stdio.h>
#include <unistd.h>

static sem_t posted;
static atomic_bool flag;
static int ends[2];

static void post(void) {
    sem_post(&posted);
}

static void raise_flag(void) {
    flag = true;
}

static void write_byte(void) {
    CHECK(write(ends[1], "x", 1) == 1);
}

static void awaited_by_semaphore(void) {
    sem_init(&posted, 0, 0);
    pool_submit(post);
    CHECK(sem_wait(&posted) == 0);
}

static void awaited_by_spinning(void) {
    pool_submit(raise_flag);
    while (!flag)
        continue;
}

static void awaited_inside_libc(void) {
    CHECK(pipe(ends) == 0);
    FILE *stream = fdopen(ends[0], "r");
    CHECK(stream);
    pool_submit(write_byte);
    CHECK(fgetc(stream) == 'x');
    fclose(stream);
}

static void fork_handlers(void) {
    sem_init(&posted, 0, 0);
    pool_submit(post);
    pid_t child = fork();
    if (child == 0)
        _exit(0);
    reap(child);
    CHECK(sem_wait(&posted) == 0);
}

const struct scenario scenarios[] = {SCENARIO(awaited_by_semaphore),
                                     SCENARIO(awaited_by_spinning),
                                     SCENARIO(awaited_inside_libc),
                                     SCENARIO(fork_handlers),
                                     {0}};
