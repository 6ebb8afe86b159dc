#include "runtime/sched/processor.h"

#include "runtime/base.h"

#include <pthread.h>
#include <sched.h>
#include <unistd.h>

enum { RUNS_BETWEEN_MOVES = 16 };

static struct {
    bool known, claimed;
    unsigned runs;
    cpu_set_t given;
} processors;

void processor_release(void) {
    if (processors.claimed)
        SYS(sched_setaffinity, 0, sizeof processors.given, &processors.given);
    processors.claimed = false;
}

void processor_claim(void) {
    if (!processors.known)
        processors.known = SYS(sched_getaffinity, 0, sizeof processors.given, &processors.given) > 0;
    unsigned present = 0;
    if (++processors.runs % RUNS_BETWEEN_MOVES == 0) {
        processor_release();
    } else if (!processors.claimed && processors.known && SYS(getcpu, &present) == 0 &&
               present < CPU_SETSIZE) {
        cpu_set_t one = {0};
        CPU_SET(present, &one);
        processors.claimed = SYS(sched_setaffinity, 0, sizeof one, &one) == 0;
    }
}

EXPORT int sched_getaffinity(pid_t pid, size_t size, cpu_set_t *set) {
    int status = REAL(sched_getaffinity)(pid, size, set);
    if (status == 0 && processors.claimed && (pid == 0 || pid == getpid()))
        copy_bytes(set, &processors.given, size < sizeof *set ? size : sizeof *set);
    return status;
}

EXPORT int pthread_getaffinity_np(pthread_t handle, size_t size, cpu_set_t *set) {
    return processors.claimed ? (sched_getaffinity(0, size, set) ? errno : 0)
                              : REAL(pthread_getaffinity_np)(handle, size, set);
}

EXPORT int sched_setaffinity(pid_t pid, size_t size, const cpu_set_t *set) {
    processor_release();
    return REAL(sched_setaffinity)(pid, size, set);
}
