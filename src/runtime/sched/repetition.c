#include "runtime/sched/repetition.h"

// Most runs end before this, and are spared the page faults on the table.
enum { UNWATCHED_STEPS = 4096 };
// The table is emptied before it is so full that many new sites would pass for known ones.
enum { SITE_BITS = 1 << 18, MOST_SITES = SITE_BITS / 16 };

struct repetition repetition;

static struct {
    bool is_watching;
    uint32_t count;
    uint8_t bits[SITE_BITS / 8];
} seen;

static void forget_sites(void) {
    if (seen.count)
        fill_bytes(seen.bits, 0, sizeof seen.bits);
    seen.count = 0;
}

static void begin_run(void) {
    forget_sites();
    seen.is_watching = false;
    repetition.routine = repetition.last_routine = 0;
    repetition_note_news();
}
REGISTER(on_run_begin, begin_run);

void repetition_watch(void) {
    seen.is_watching = true;
}

bool repetition_is_routine(uint32_t site) {
    return repetition.routine > LONG_ROUTINE && (seen.bits[site % SITE_BITS / 8] >> site % 8 & 1);
}

void repetition_note_point(const struct thread *self) {
    if (seen.is_watching || runtime.result->steps > UNWATCHED_STEPS) {
        uint8_t *byte = &seen.bits[self->site % SITE_BITS / 8], bit = (uint8_t)(1 << self->site % 8);
        if (*byte & bit) {
            repetition.routine++;
            return;
        }
        if (seen.count == MOST_SITES)
            forget_sites();
        *byte |= bit;
        seen.count++;
    }
    repetition.sites++;
    repetition.last_routine = repetition.routine;
    repetition.routine = 0;
    repetition_note_news();
}
