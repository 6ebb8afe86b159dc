#include "runtime/trace/routine.h"

enum { MANY_THREADS = 16, ENOUGH_PASSES = 8 };

// A site that takes another's place starts afresh, and so is traced.
static struct site {
    uint32_t hash;
    uint16_t passes;
    bool leads_elsewhere;
} sites[1 << 12];

static struct site *site_of(const struct thread *self) {
    struct site *site = &sites[self->site % LENGTH_OF(sites)];
    if (site->hash != self->site)
        *site = (struct site){self->site};
    return site;
}

bool routine_follows(const struct thread *self, bool is_new_step) {
    if (scheduler.created < MANY_THREADS || !self->steps || !runtime.channel->abilities.python_stacks)
        return false;
    struct site *site = site_of(self);
    site->passes += is_new_step && site->passes <= ENOUGH_PASSES;
    return site->passes > ENOUGH_PASSES && !site->leads_elsewhere;
}

void routine_left(const struct thread *self) {
    if (scheduler.created >= MANY_THREADS)
        site_of(self)->leads_elsewhere = true;
}
