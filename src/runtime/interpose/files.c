// Mapping and locking files.
#include "runtime/base/modules.h"
#include "runtime/levers/syscall.h"
#include "runtime/sched/sched.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <unistd.h>

// In a driver or a harness these belong to the sanitizer, which calls them before anything else works.
#ifndef RUNTIME_IS_LINKED
// The interpreter's own anonymous memory is an allocation like any other, and belongs to the `alloc` lever.
static bool mapping_fails(int flags, uintptr_t caller) {
    return scheduled_thread() && !((flags & MAP_ANONYMOUS) && is_interpreter_module(module_at(caller))) &&
           syscall_fails(ENOMEM, caller);
}

// An allocator maps memory before the runtime has started, when looking a function up could call it again.
#define WRAP_MMAP(name)                                                                                 \
    EXPORT void *name(void *address, size_t size, int protection, int flags, int fd, off_t offset) {    \
        if (!runtime.channel)                                                                           \
            return (void *)syscall(SYS_mmap, address, size, protection, flags, fd, offset);             \
        return mapping_fails(flags, CALLER) ? MAP_FAILED                                                \
                                            : REAL(name)(address, size, protection, flags, fd, offset); \
    }
WRAP_MMAP(mmap)
WRAP_MMAP(mmap64)
#endif

struct file_lock {
    int fd, operation;
    struct flock *range; // for fcntl(); NULL for flock()
};

// The lock belongs to the open file or to the process, so any thread can take it for the one that waits.
static bool try_lock(const void *context) {
    const struct file_lock *lock = context;
    long status = lock->range ? SYS(fcntl, lock->fd, lock->operation, lock->range)
                              : SYS(flock, lock->fd, lock->operation | LOCK_NB);
    return status != -EAGAIN && status != -EACCES;
}

// False, with errno set, if a signal ended the wait. Otherwise the real call will not block.
static bool await_lock(struct file_lock lock) {
    struct thread *self = scheduled_thread();
    struct wait wait = {
        .kind = WAIT_IO, .deadline = NEVER, .ready = try_lock, .context = &lock, .external = true};
    while (self && !try_lock(&lock))
        if (sched_block(self, wait) == WAKE_SIGNAL && !self->restarts_calls) {
            errno = EINTR;
            return false;
        }
    return true;
}

EXPORT int flock(int fd, int operation) {
    if (!(operation & (LOCK_NB | LOCK_UN)) && !await_lock((struct file_lock){fd, operation}))
        return -1;
    sched_attend(); // Another thread may be waiting for a lock that this call frees.
    return REAL(flock)(fd, operation);
}

#define WRAP_FCNTL(name)                                                                                \
    EXPORT int name(int fd, int command, ...) {                                                         \
        va_list rest;                                                                                   \
        va_start(rest, command);                                                                        \
        void *argument = va_arg(rest, void *);                                                          \
        va_end(rest);                                                                                   \
        bool waits = command == F_SETLKW || command == F_OFD_SETLKW;                                    \
        if (waits &&                                                                                    \
            !await_lock((struct file_lock){fd, command == F_SETLKW ? F_SETLK : F_OFD_SETLK, argument})) \
            return -1;                                                                                  \
        if ((command == F_DUPFD || command == F_DUPFD_CLOEXEC) && syscall_fails(EMFILE, CALLER))        \
            return -1;                                                                                  \
        if (scheduler.polled_waits)                                                                     \
            sched_attend();                                                                             \
        return REAL(name)(fd, command, argument);                                                       \
    }
WRAP_FCNTL(fcntl)
WRAP_FCNTL(fcntl64)
