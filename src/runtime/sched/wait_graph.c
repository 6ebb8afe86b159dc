#include "runtime/sched/wait_graph.h"

static struct holding {
    const void *lock;
    struct thread *holder;
} holdings[256];

static struct holding *holding_of(const void *lock) {
    return &holdings[hash_word((uintptr_t)lock) % LENGTH_OF(holdings)];
}

void lock_note_holder(const void *lock, struct thread *holder) {
    *holding_of(lock) = (struct holding){lock, holder};
}

struct thread *wait_holder(const struct wait *wait) {
    if (wait->kind == WAIT_MUTEX)
        return thread_with_tid(((const pthread_mutex_t *)wait->object)->__data.__owner);
    if (wait->kind == WAIT_JOIN)
        return (struct thread *)wait->object;
    if (wait->kind == WAIT_GIL)
        return scheduler.gil_holder;
    const struct holding *holding = holding_of(wait->object);
    return wait->object && holding->lock == wait->object ? holding->holder : NULL;
}

static struct thread *certain_blocker(const struct thread *thread) {
    bool is_owned = thread->wait.kind == WAIT_MUTEX || thread->wait.kind == WAIT_JOIN;
    return thread->state == THREAD_BLOCKED && is_owned && thread->wait.deadline == NEVER
               ? wait_holder(&thread->wait)
               : NULL;
}

// Such threads are lost, however long the others go on. One that waits for itself is left out: some code uses
// a mutex as a semaphore.
bool some_wait_in_a_circle(void) {
    EACH_THREAD (thread) {
        const struct thread *blocker = certain_blocker(thread);
        for (uint32_t length = 2; blocker && blocker != thread && length <= scheduler.created; length++)
            if ((blocker = certain_blocker(blocker)) == thread)
                return true;
    }
    return false;
}
