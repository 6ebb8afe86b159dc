#include "runtime/trace/lock_sets.h"

enum {
    KEPT_HOLDS = 1 << 20, // in a ring; an older one is taken for no lock, which costs at most a needless run
    MOST_INLINE = 8,      // More at once are flags, and no locks.
};

// A set is a chain of holds, from the innermost lock out. Each has a serial number.
struct hold {
    uintptr_t lock;
    struct execution taken;
    uint32_t outer;
    uint32_t first; // the first hold that was made for this taking of the lock
    bool is_shared, is_inline, was_released;
};

struct held {
    struct hold hold;
    uint32_t serial; // 0 until an access needs it
    uint32_t depth;  // of a recursive lock
};

struct lock_set {
    uint32_t count, inline_count;
    struct held held[MAX_TRACED_LOCKS];
};

static struct {
    struct hold *holds;
    uint32_t serial;
    struct lock_set *sets; // by thread
} locks;

bool lock_sets_start(void) {
    locks.holds = reserve_pages(KEPT_HOLDS * sizeof *locks.holds);
    locks.sets = reserve_pages(MAX_TRACED_THREADS * sizeof *locks.sets);
    return locks.holds && locks.sets;
}

static struct hold *hold_numbered(uint32_t serial) {
    return serial && locks.serial - serial < KEPT_HOLDS ? &locks.holds[serial % KEPT_HOLDS] : NULL;
}

static struct held *find(struct lock_set *set, uintptr_t lock) {
    for (uint32_t i = set->count; i--;)
        if (set->held[i].hold.lock == lock)
            return &set->held[i];
    return NULL;
}

static void drop(struct lock_set *set, struct held *held) {
    set->inline_count -= held->hold.is_inline;
    for (set->count--; held < set->held + set->count; held++) {
        *held = held[1];
        held->serial = 0;
    }
}

static void take(struct lock_set *set, struct hold hold) {
    count_loss(LIMIT_TRACED_LOCKS, set->count == MAX_TRACED_LOCKS);
    if (set->count == MAX_TRACED_LOCKS)
        drop(set, set->held);
    set->held[set->count++] = (struct held){hold, .depth = 1};
    set->inline_count += hold.is_inline;
}

static void release(struct lock_set *set, struct held *held) {
    struct hold *first = hold_numbered(held->hold.first);
    if (first)
        first->was_released = true;
    drop(set, held);
}

static void drop_from_others(uintptr_t lock) {
    EACH_THREAD (thread) {
        struct held *held = thread->id < MAX_TRACED_THREADS ? find(&locks.sets[thread->id], lock) : NULL;
        if (held)
            drop(&locks.sets[thread->id], held);
    }
}

static void note_lock(struct thread *self, const void *object, enum lock_change change) {
    if (self->id >= MAX_TRACED_THREADS)
        return;
    uintptr_t lock = (uintptr_t)object;
    struct lock_set *set = &locks.sets[self->id];
    struct held *held = find(set, lock);
    if (change != LOCK_RELEASED && held) {
        held->depth++;
    } else if (change != LOCK_RELEASED) {
        take(set, (struct hold){lock, {.nth = self->steps}, .is_shared = change == LOCK_TAKEN_SHARED});
    } else if (!held) {
        drop_from_others(lock);
    } else if (!--held->depth) {
        release(set, held);
        RUN_HOOKS(on_region_end, self, lock);
    }
}
REGISTER(on_lock, note_lock);

void lock_set_note_inline(const struct thread *self, uintptr_t byte, bool takes, struct execution at) {
    struct lock_set *set = &locks.sets[self->id];
    struct held *held = set->inline_count ? find(set, byte) : NULL;
    if (held && !takes)
        release(set, held);
    if (held || !takes)
        return;
    for (held = set->held; set->inline_count == MOST_INLINE; held++)
        if (held->hold.is_inline)
            drop(set, held);
    take(set, (struct hold){byte, at, .is_inline = true});
}

void lock_set_note_overwritten(const struct thread *self, uintptr_t start, size_t size) {
    struct lock_set *set = &locks.sets[self->id];
    for (uint32_t i = set->count; i--;)
        if (set->held[i].hold.lock - start < size)
            drop(set, &set->held[i]);
}

uint32_t lock_set_of(uint32_t thread) {
    struct lock_set *set = &locks.sets[thread];
    uint32_t outer = 0;
    for (struct held *held = set->held; held < set->held + set->count; outer = held++->serial) {
        if (hold_numbered(held->serial) && held->hold.outer == outer)
            continue;
        held->serial = ++locks.serial;
        held->hold.outer = outer;
        held->hold.first = hold_numbered(held->hold.first) ? held->hold.first : held->serial;
        *hold_numbered(held->serial) = held->hold;
    }
    return outer;
}

struct common_locks lock_sets_compare(uint32_t earlier, uint32_t thread) {
    struct common_locks common = {0};
    for (const struct hold *hold = hold_numbered(earlier); hold; hold = hold_numbered(hold->outer)) {
        const struct held *own = find(&locks.sets[thread], hold->lock);
        const struct hold *first = hold_numbered(hold->first);
        if (!own || !first || !first->was_released || (hold->is_shared && own->hold.is_shared))
            continue;
        common.has_inline |= hold->is_inline;
        if (!hold->is_inline || !common.lock)
            common = (struct common_locks){common.has_inline, hold->is_inline ? 0 : hold->lock, hold->taken,
                                           own->hold.taken};
    }
    return common;
}
