#include "runtime/oracles/lock_misuse.h"

#include "runtime/base/modules.h"
#include "runtime/python/gil.h"
#include "runtime/record/failure.h"
#include "runtime/record/play.h"

#include <sys/auxv.h>

// Bits of a read-write lock's `__readers`.
enum { RWLOCK_WRITE_LOCKED = 2, RWLOCK_ONE_READER = 8 };

static bool is_under_test(const struct module *module) {
    return module->in_focus ||
           (!runtime.channel->abilities.python && module_holds(module, getauxval(AT_ENTRY)));
}

// What some library does with nothing injected, it does all the time and gets away with. A finding there
// would end every search before it began.
static bool is_habit(uintptr_t caller, const char *what) {
    const struct module *module = module_at(caller);
    if (!module)
        return false;
    uint32_t site = (uint32_t)hash_pair(module->id, caller - module->bias);
    if (site_set_holds(&runtime.channel->request.usual.lock_habits, site))
        return true;
    if (play_tape()->count || is_under_test(module))
        return false;
    struct result *result = runtime.result;
    if (!result->lock_habits.count)
        text_compose(result->lock_habit, sizeof result->lock_habit, "%s, in %s", what, module->path);
    site_set_add(&result->lock_habits, site);
    return true;
}

// CPython destroys its GIL at exit, while daemon threads may still come for it.
static void report(const void *lock, uintptr_t caller, const char *what) {
    struct thread *self = scheduled_thread();
    if (!self || !runtime.running || runtime_is_first_world() || gil_owns(lock) || lock == gil.cond ||
        lock == gil.switch_cond)
        return;
    runtime_enter(self);
    modules_refresh();
    if (!is_habit(caller, what))
        failure_here(KIND_MUTEX_MISUSE, "%s", what);
    runtime_leave(self);
}

// A lock that was taken before the run was forked names an owner that no thread of the run answers to.
static bool is_another_thread(pid_t tid) {
    for (uint32_t id = 0; this_thread && tid != this_thread->tid && id < scheduler.created; id++)
        if (thread_numbered(id)->tid == tid)
            return true;
    return false;
}

void check_mutex_lock(const pthread_mutex_t *mutex, uintptr_t caller) {
    if (mutex->__data.__kind == MUTEX_DESTROYED)
        report(mutex, caller, "a mutex is locked after it was destroyed");
}

void check_mutex_unlock(const pthread_mutex_t *mutex, uintptr_t caller) {
    int kind = mutex->__data.__kind, type = kind & MUTEX_TYPE_MASK;
    if (kind == MUTEX_DESTROYED)
        report(mutex, caller, "a mutex is unlocked after it was destroyed");
    else if ((kind & (MUTEX_ROBUST | MUTEX_SHARED)) || type == PTHREAD_MUTEX_RECURSIVE ||
             type == PTHREAD_MUTEX_ERRORCHECK) // These refuse with EPERM, or may be another process's.
        return;
    else if (!mutex->__data.__lock)
        report(mutex, caller, "a mutex is unlocked while no thread holds it");
    else if (is_another_thread(mutex->__data.__owner))
        report(mutex, caller, "a mutex is unlocked while another thread holds it");
}

void check_mutex_destroy(const pthread_mutex_t *mutex, uintptr_t caller) {
    if (mutex->__data.__kind == MUTEX_DESTROYED)
        report(mutex, caller, "a mutex is destroyed twice");
    else if (mutex->__data.__lock && !(mutex->__data.__kind & (MUTEX_ROBUST | MUTEX_SHARED)))
        report(mutex, caller, "a mutex is destroyed while it is held");
}

static bool rwlock_is_held(const pthread_rwlock_t *lock) {
    return (lock->__data.__readers & RWLOCK_WRITE_LOCKED) || lock->__data.__readers >= RWLOCK_ONE_READER;
}

void check_rwlock_unlock(const pthread_rwlock_t *lock, uintptr_t caller) {
    if (!rwlock_is_held(lock))
        report(lock, caller, "a read-write lock is unlocked while no thread holds it");
    else if (lock->__data.__cur_writer && is_another_thread(lock->__data.__cur_writer))
        report(lock, caller, "a read-write lock is unlocked while another thread holds it");
}

void check_rwlock_destroy(const pthread_rwlock_t *lock, uintptr_t caller) {
    if (rwlock_is_held(lock) && !lock->__data.__shared)
        report(lock, caller, "a read-write lock is destroyed while it is held");
}

// glibc waits for the waiters to leave, which those with a timeout do.
void check_cond_destroy(const pthread_cond_t *cond, uintptr_t caller) {
    bool is_awaited = false;
    for (struct thread *thread = scheduled_thread() ? scheduler.live : NULL; thread; thread = thread->next)
        is_awaited |= thread->state == THREAD_BLOCKED && thread->wait.kind == WAIT_COND &&
                      thread->wait.object == cond && thread->wait.deadline == NEVER;
    if (is_awaited)
        report(cond, caller, "a condition variable is destroyed while a thread waits on it");
}
