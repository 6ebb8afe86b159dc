// The runtime's side of <jostle/annotations.h>: pool slots, and callbacks that must fire exactly once.
#include "runtime/oracles/oracle.h"

enum { GRANULE = 64, MOST_STACKS = 4096 };
enum table { SLOT, CALLBACK, GRANULE_LIST };

// One pool slot, one callback, or the list of the slots that start in one granule.
struct entry {
    uintptr_t key, promised_at;
    size_t size;
    unsigned long ticket;
    uint32_t position; // in the index
    uint8_t table;
    bool live, owed_in_run;
    struct entry *neighbour;
    struct raw_stack *began, *ended; // only in a run that explains
};

static struct {
    struct entry **index, *entries;
    struct raw_stack *stacks;
    size_t count, stack_count, largest_slot;
    unsigned long tickets;
    bool full; // Then an unknown address proves nothing.
} registry;

static struct entry *find(enum table table, uintptr_t key, bool add) {
    if (!registry.index) {
        registry.index = reserve_pages(2 * MAX_ANNOTATIONS * sizeof *registry.index);
        registry.entries = reserve_pages(MAX_ANNOTATIONS * sizeof *registry.entries);
        registry.stacks = reserve_pages(MOST_STACKS * sizeof *registry.stacks);
    }
    // Neighbouring addresses stay on neighbouring pages of the index, which keeps page faults few.
    size_t at = (hash_pair(key >> 12, table) + (key >> 3 & 511)) % (2 * MAX_ANNOTATIONS);
    while (registry.index[at] && (registry.index[at]->key != key || registry.index[at]->table != table))
        at = (at + 1) % (2 * MAX_ANNOTATIONS);
    registry.full |= add && registry.count == MAX_ANNOTATIONS;
    count_loss(LIMIT_ANNOTATIONS, !registry.index[at] && add && registry.full);
    if (!registry.index[at] && add && !registry.full)
        *(registry.index[at] = &registry.entries[registry.count++]) =
            (struct entry){.key = key, .position = (uint32_t)at, .table = (uint8_t)table};
    return registry.index[at];
}

static void remember(struct raw_stack **stack) {
    if (runtime.channel->request.explain && !*stack && registry.stack_count < MOST_STACKS)
        *stack = &registry.stacks[registry.stack_count++];
    if (*stack)
        failure_capture(*stack, NULL);
}

static void attach(const struct raw_stack *stack, enum stack_role role) {
    if (stack) {
        struct raw_stack *copy = failure_new_stack(role);
        *copy = *stack;
        copy->role = (uint8_t)role;
    }
}

static _Noreturn void report(const struct entry *entry, enum kind kind, const char *message) {
    if (entry) {
        attach(entry->began, STACK_ALLOCATED);
        attach(entry->ended, STACK_FREED);
        runtime.result->block_size = entry->size;
    }
    failure_here(kind, "%s", message);
}

// Annotations take no step, so a tape is the same with and without them. NULL outside the scheduler.
static struct thread *enter(void) {
    struct thread *self = scheduled_thread();
    if (self) {
        runtime_enter(self);
        if (scheduler.running != self)
            sched_reconsider(self);
    }
    return self;
}

static void check_overlap(uintptr_t start, size_t size) {
    uintptr_t from = start > registry.largest_slot ? start - registry.largest_slot : 0;
    for (uintptr_t granule = from & -(uintptr_t)GRANULE; granule < start + size; granule += GRANULE) {
        const struct entry *list = find(GRANULE_LIST, granule, false);
        for (const struct entry *slot = list ? list->neighbour : NULL; slot; slot = slot->neighbour)
            if (slot->live && slot->key < start + size && start < slot->key + slot->size)
                report(slot, KIND_POOL_OVERLAP, "the pool handed out memory that is already in use");
    }
}

EXPORT void jostle_pool_acquire(const void *address, size_t size) {
    struct thread *self = enter();
    if (!self)
        return;
    check_overlap((uintptr_t)address, size ? size : 1);
    struct entry *list = find(GRANULE_LIST, (uintptr_t)address & -(uintptr_t)GRANULE, true);
    struct entry *slot = list ? find(SLOT, (uintptr_t)address, true) : NULL;
    if (slot) {
        if (!slot->ticket) {
            slot->neighbour = list->neighbour;
            list->neighbour = slot;
        }
        slot->size = size ? size : 1;
        slot->live = true;
        slot->ticket = ++registry.tickets;
        registry.largest_slot = size > registry.largest_slot ? size : registry.largest_slot;
        remember(&slot->began);
    }
    runtime_leave(self);
}

EXPORT void jostle_pool_release(const void *address) {
    struct thread *self = enter();
    if (!self)
        return;
    struct entry *slot = find(SLOT, (uintptr_t)address, false);
    if (slot && !slot->live)
        report(slot, KIND_POOL_DOUBLE_RELEASE, "a pool slot was released twice");
    if (slot) {
        slot->live = false;
        remember(&slot->ended);
    }
    runtime_leave(self);
}

EXPORT unsigned long jostle_pool_ticket(const void *address) {
    struct thread *self = enter();
    if (!self)
        return 0;
    const struct entry *slot = find(SLOT, (uintptr_t)address, false);
    unsigned long ticket = slot ? slot->ticket : 0;
    runtime_leave(self);
    return ticket;
}

EXPORT void jostle_pool_use(const void *address, unsigned long ticket) {
    struct thread *self = enter();
    if (!self)
        return;
    const struct entry *slot = find(SLOT, (uintptr_t)address, false);
    if (slot && !slot->live)
        report(slot, KIND_POOL_USE_AFTER_RELEASE, "a pool slot was used after its release");
    if (slot && ticket && ticket != slot->ticket)
        report(slot, KIND_POOL_USE_AFTER_RELEASE, "a pool slot was used after it had gone to a new owner");
    runtime_leave(self);
}

EXPORT void jostle_once_expect(const void *key) {
    struct thread *self = enter();
    if (!self)
        return;
    struct entry *callback = find(CALLBACK, (uintptr_t)key, true);
    if (callback) {
        callback->live = true;
        callback->owed_in_run = runtime.running;
        callback->promised_at = CALLER - 1;
        remember(&callback->began);
    }
    runtime_leave(self);
}

static void settle(const void *key, bool fired) {
    struct thread *self = enter();
    if (!self)
        return;
    struct entry *callback = find(CALLBACK, (uintptr_t)key, false);
    if (fired && (callback ? !callback->live : !registry.full))
        report(callback, KIND_CALLBACK_FIRED_TWICE, "a callback fired that was not owed");
    if (callback) {
        callback->live = false;
        remember(&callback->ended);
    }
    runtime_leave(self);
}

EXPORT void jostle_once_fire(const void *key) {
    settle(key, true);
}

EXPORT void jostle_once_cancel(const void *key) {
    settle(key, false);
}

static void check_owed_callbacks(void) {
    // A thread that can still run may yet fire it, and so may the code that an exception skipped.
    if (scheduler.runnable > 1 || scheduler.timed_waits || runtime.result->excuses)
        return;
    for (size_t i = 0; i < registry.count; i++)
        if (registry.entries[i].table == CALLBACK && registry.entries[i].live &&
            registry.entries[i].owed_in_run) {
            failure_blame(registry.entries[i].promised_at);
            report(&registry.entries[i], KIND_CALLBACK_NEVER_FIRED,
                   "the run ended with a callback still owed");
        }
}
REGISTER(check_at_end, check_owed_callbacks);

static void forget_all_but_owed_callbacks(void) {
    size_t count = registry.count;
    for (size_t i = 0; i < count; i++)
        registry.index[registry.entries[i].position] = NULL;
    registry.count = registry.largest_slot = 0;
    for (size_t i = 0; i < count; i++)
        if (registry.entries[i].table == CALLBACK && registry.entries[i].live)
            find(CALLBACK, registry.entries[i].key, true)->live = true;
}
REGISTER(forget_run, forget_all_but_owed_callbacks);
