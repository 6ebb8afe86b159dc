#include "runtime/sched/processor.h"

#include "runtime/base/base.h"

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

const cpu_set_t *processors_given(void) {
    return processors.claimed ? &processors.given : NULL;
}
