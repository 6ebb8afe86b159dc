#include "runtime/sched/wait_graph.h"

enum { WAYS = 8, BUCKETS = MAX_HELD_LOCKS / WAYS };

// The locks that are held now. A lock has one entry for each of its readers.
static struct holding {
    const void *lock;
    struct thread *holder;
} holdings[BUCKETS][WAYS];

static struct holding *bucket_of(const void *lock) {
    return holdings[hash_word((uintptr_t)lock) % BUCKETS];
}

#define EACH_HOLDING(name, wanted)                                                                  \
    for (struct holding * (name) = bucket_of(wanted), *end = (name) + WAYS; (name) < end; (name)++) \
        if ((name)->lock == (wanted))

void lock_forget(const void *lock) {
    EACH_HOLDING (holding, lock)
        *holding = (struct holding){0};
}

static void add_holder(const void *lock, struct thread *holder) {
    static unsigned evictions;
    struct holding *bucket = bucket_of(lock);
    unsigned way = 0;
    while (way < WAYS && bucket[way].lock && bucket[way].holder->state != THREAD_FINISHED)
        way++;
    count_loss(LIMIT_HELD_LOCKS, way == WAYS);
    bucket[way < WAYS ? way : evictions++ % WAYS] = (struct holding){lock, holder};
}

static bool remove_holder(const void *lock, const struct thread *holder) {
    EACH_HOLDING (holding, lock)
        if (holding->holder == holder) {
            *holding = (struct holding){0};
            return true;
        }
    return false;
}

// A counting semaphore is taken many times and never released by the same thread. It must not fill the
// bucket.
static bool has_many_holders(const void *lock) {
    unsigned count = 0;
    EACH_HOLDING (holding, lock)
        count++;
    return count >= WAYS / 2;
}

void lock_note_order(struct thread *self, const void *lock) {
    if (scheduler.gil_holder == self && !self->lock_under_gil)
        self->lock_under_gil = lock;
}

void lock_note(struct thread *self, const void *lock, enum lock_change change) {
    runtime_enter(self);
    if (change == LOCK_RELEASED && self->lock_under_gil == lock)
        self->lock_under_gil = NULL;
    if (change == LOCK_TAKEN || (change == LOCK_RELEASED && !remove_holder(lock, self)))
        lock_forget(lock);
    if (change != LOCK_RELEASED && !(change == LOCK_TAKEN_SHARED && has_many_holders(lock)))
        add_holder(lock, self);
    if (runtime.tracing)
        RUN_HOOKS(on_lock, self, lock, change);
    runtime_leave(self);
}

THREAD_LOCAL const void *lock_being_taken;

void lock_note_inline(struct thread *self, const void *lock) {
    runtime_enter(self);
    lock_forget(lock);
    add_holder(lock, self);
    runtime_leave(self);
}

struct thread *lock_holder(const void *lock) {
    EACH_HOLDING (holding, lock)
        return holding->holder;
    return NULL;
}

struct thread *wait_holder(const struct wait *wait) {
    if (wait->kind == WAIT_MUTEX)
        return thread_with_tid(((const pthread_mutex_t *)wait->object)->__data.__owner);
    if (wait->kind == WAIT_JOIN)
        return (struct thread *)wait->object;
    if (wait->kind == WAIT_GIL)
        return scheduler.gil_holder;
    return lock_holder(wait->stands_for ? wait->stands_for : wait->object);
}

// Whether the wait can end only if the holder acts.
static bool depends_on_holder(const struct thread *thread, enum certainty certainty) {
    const struct wait *wait = &thread->wait;
    if (thread->state != THREAD_BLOCKED || wait->external)
        return false;
    switch (wait->kind) {
    case WAIT_GIL: // It waits again after each timeout.
        return true;
    case WAIT_MUTEX:
    case WAIT_RWLOCK:
    case WAIT_SPIN:
    case WAIT_ONCE:
    case WAIT_JOIN:
        return wait->deadline == NEVER;
    case WAIT_SEMAPHORE:
        return wait->deadline == NEVER && certainty == CYCLE_PROBABLE;
    default:
        return false;
    }
}

// A writer waits for every reader, and the one that matters is one that is stuck too.
static struct thread *blocker_of(const struct thread *thread, enum certainty certainty) {
    if (!depends_on_holder(thread, certainty))
        return NULL;
    if (thread->wait.kind == WAIT_RWLOCK) {
        EACH_HOLDING (holding, thread->wait.object)
            if (depends_on_holder(holding->holder, certainty) &&
                (holding->holder != thread || thread->wanted_rwlock))
                return holding->holder;
        return NULL;
    }
    struct thread *holder = wait_holder(&thread->wait);
    // To wait for a signal, a thread takes a lock twice. Some code does that even with a mutex.
    bool may_be_signal =
        thread->wait.kind == WAIT_SEMAPHORE || (thread->wait.kind != WAIT_ONCE && certainty == CYCLE_CERTAIN);
    return holder == thread && may_be_signal ? NULL : holder;
}

struct thread *wait_graph_find_cycle(enum certainty certainty) {
    uint32_t edges = 0;
    EACH_THREAD (thread)
        edges += (thread->next_in_cycle = blocker_of(thread, certainty)) != NULL;
    EACH_THREAD (thread) {
        const struct thread *at = thread->next_in_cycle;
        for (uint32_t length = 0; at && at->state == THREAD_BLOCKED && length < edges; length++) {
            if (at == thread)
                return thread;
            at = at->next_in_cycle;
        }
    }
    return NULL;
}
