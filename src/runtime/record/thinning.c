#include "runtime/record/thinning.h"

#include "runtime/sched/repetition.h"

enum {
    // This many are all kept. Work by one thread alone is counted apart, so it takes no room from the races.
    DENSE_EVENTS = 1 << 14,
    SPARSE_VISITS = 2,
    // Past this a site's visits no longer count apart for each thread and window.
    DETAILED_EVENTS = 1 << 16,
    SERIAL_EVENTS =
        MAX_EVENTS / 4 * 3, // The rest of the room is for points at which another thread could run.
    COUNT_BITS = 2,
};

static struct {
    uint32_t run;      // A libFuzzer harness has many in one process.
    uint32_t dense[2]; // by whether another thread could run
    // A count under the high bits of its key. A key that takes another's place starts from 0, so a clash
    // keeps too much, and never too little.
    uint32_t visits[1 << 18];
} thinning;

void thinning_begin_run(void) {
    thinning.run++;
    thinning.dense[false] = thinning.dense[true] = 0;
}

static bool count_visit(uint64_t key) {
    uint32_t *entry = &thinning.visits[key % LENGTH_OF(thinning.visits)],
             tag = (uint32_t)hash_pair(key, thinning.run) << COUNT_BITS,
             count = (*entry ^ tag) >> COUNT_BITS ? 0 : *entry ^ tag;
    if (count == SPARSE_VISITS)
        return false;
    *entry = tag | (count + 1);
    return true;
}

bool thinning_has_spare_room(void) {
    return runtime.result->event_count < DETAILED_EVENTS;
}

bool thinning_keeps(const struct thread *self, bool is_concurrent, uint32_t callers) {
    const struct result *result = runtime.result;
    if (result->event_count >= MAX_EVENTS)
        return false;
    if (thinning.dense[is_concurrent] < DENSE_EVENTS) {
        thinning.dense[is_concurrent]++;
        return true;
    }
    if (self->steps == self->next_choice_step)
        return true;
    if (!is_concurrent && (result->event_count >= SERIAL_EVENTS || repetition_is_routine(self->site)))
        return false;
    uint64_t key = hash_pair((uint64_t)callers << 32 | self->site, is_concurrent);
    if (thinning_has_spare_room()) {
        unsigned window = (unsigned)__builtin_clzll(result->steps);
        key = hash_pair(key, (uint64_t)self->id << 16 | scheduler.runnable_bits << 8 | window);
    }
    return count_visit(key);
}
