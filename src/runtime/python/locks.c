// From 3.13 a threading.Lock is one byte that CPython takes inline, and from 3.14 an RLock is too. libc sees
// only a nameless semaphore, and only of those who wait. So their methods are wrapped, to learn who holds a
// lock and who waits for it.
#include "runtime/python/module.h"
#include "runtime/python/objects.h"
#include "runtime/sched/wait_graph.h"

// Each version has its own calling convention, and none has more arguments than these.
typedef object *method_function(object *lock, void *, void *, void *);
typedef void destructor(object *);

enum effect { TAKES, TAKES_BACK, RELEASES, RELEASES_ONCE };
enum lock_type { PLAIN, RECURSIVE, LOCK_TYPE_COUNT };

// clang-format off
#define METHODS(ROW) \
    ROW(PLAIN, acquire, TAKES) \
    ROW(PLAIN, acquire_lock, TAKES) \
    ROW(PLAIN, __enter__, TAKES) \
    ROW(PLAIN, release, RELEASES) \
    ROW(PLAIN, release_lock, RELEASES) \
    ROW(PLAIN, __exit__, RELEASES) \
    ROW(PLAIN, _at_fork_reinit, RELEASES) \
    ROW(RECURSIVE, acquire, TAKES) \
    ROW(RECURSIVE, __enter__, TAKES) \
    ROW(RECURSIVE, _acquire_restore, TAKES_BACK) \
    ROW(RECURSIVE, release, RELEASES_ONCE) \
    ROW(RECURSIVE, __exit__, RELEASES_ONCE) \
    ROW(RECURSIVE, _release_save, RELEASES) \
    ROW(RECURSIVE, _at_fork_reinit, RELEASES)
// clang-format on

static struct {
    object *true_object, *(*recursion_count)(object *lock, object *unused);
    destructor *destructors[LOCK_TYPE_COUNT];
} locks;

// Outside the scheduler the answer does not matter, since a holder may always be forgotten.
static bool is_held_once(object *lock) {
    struct thread *self = scheduled_thread();
    if (!self)
        return true;
    runtime_enter(self); // A large count is allocated, and that must not be made to fail.
    object *count = locks.recursion_count(lock, NULL);
    bool is_once = count && py.PyLong_AsLong(count) == 1;
    py.Py_DecRef(count);
    runtime_leave(self);
    return is_once;
}

static object *call(method_function *real, enum effect effect, uintptr_t caller, object *lock, void *second,
                    void *third, void *fourth) {
    if (effect == RELEASES || effect == RELEASES_ONCE) {
        // This comes first, since the release may wake a waiter, who then takes the lock.
        if (effect == RELEASES || is_held_once(lock))
            lock_forget(lock);
        return real(lock, second, third, fourth);
    }
    if (scheduled_thread())
        sched_point(this_thread, POINT_SYNC, caller);
    const void *outer = lock_being_taken; // A signal's handler may take another meanwhile.
    lock_being_taken = lock;
    object *result = real(lock, second, third, fourth);
    lock_being_taken = outer;
    if (scheduled_thread() && result && (effect == TAKES_BACK || result == locks.true_object))
        lock_note_inline(this_thread, lock);
    return result;
}

#define WRAPPER(type, name, effect)                                                              \
    static method_function *real_##type##_##name;                                                \
    static object *wrap_##type##_##name(object *lock, void *second, void *third, void *fourth) { \
        return call(real_##type##_##name, effect, CALLER, lock, second, third, fourth);          \
    }
METHODS(WRAPPER)

static void deallocate_plain(object *lock) {
    lock_forget(lock);
    locks.destructors[PLAIN](lock);
}

static void deallocate_recursive(object *lock) {
    lock_forget(lock);
    locks.destructors[RECURSIVE](lock);
}

// NULL if this version has none of that name.
static struct method *method_of(const object *type, const char *name) {
    for (struct method *method = (struct method *)type_slot(type, SLOT_METHODS); method && method->name;
         method++)
        if (text_is(method->name, name))
            return method;
    return NULL;
}

static method_function *replace_method(object *type, const char *name, method_function *wrapper) {
    struct method *method = type ? method_of(type, name) : NULL;
    if (!method)
        return NULL;
    method_function *real = FIELD(method_function *, &method->function, 0);
    FIELD(method_function *, &method->function, 0) = wrapper;
    return real;
}

void locks_hook(void) {
    static destructor *const ours[] = {deallocate_plain, deallocate_recursive};
    if (py.version < 0x030D || !py.has_known_layouts || runtime_is_first_world())
        return;
    object *names = module_run_source("from _thread import LockType, RLock\nyes = True", "_jostle_locks");
    if (!names)
        return;
    object *types[] = {py.PyDict_GetItemString(names, "LockType"), py.PyDict_GetItemString(names, "RLock")};
    const struct method *count = method_of(types[RECURSIVE], "_recursion_count");
    locks.true_object = py.PyDict_GetItemString(names, "yes");
    locks.recursion_count = count ? count->function : NULL;
    if (py.version < 0x030E || !count)
        types[RECURSIVE] = NULL;
#define REPLACE(type, name, effect) \
    real_##type##_##name = replace_method(types[type], #name, wrap_##type##_##name);
    METHODS(REPLACE)
    for (enum lock_type type = 0; type < LOCK_TYPE_COUNT && types[type]; type++) {
        locks.destructors[type] = (destructor *)type_slot(types[type], SLOT_DEALLOC);
        FIELD(destructor *, types[type], py.header_size + SLOT_DEALLOC) = ours[type];
    }
}
