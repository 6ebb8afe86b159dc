#include "runtime/sched/snapshot.h"

#include <fcntl.h>
#include <fenv.h>
#include <linux/futex.h>
#include <sched.h>
#include <sys/stat.h>
#include <unistd.h>

struct frozen {
    void *place[16];
    uint64_t signal_mask;
    stack_t alternate_stack;
    void *robust_list;
    size_t robust_size;
    fenv_t arithmetic;
    _Alignas(16) char first_stack[16 << 10];
};

static struct {
    long tid_offset; // in libc's thread descriptor, or -1
    long tls_offset; // of the thread pointer from the descriptor
    struct frozen *saved[MAX_COUNTED_THREADS];
    atomic_int awaited;
} snapshot;

static pid_t *tid_of(pthread_t handle) {
    return (pid_t *)(handle + snapshot.tid_offset);
}

void snapshot_init(void) {
    pid_t tid = (pid_t)SYS(gettid);
    snapshot.tls_offset = (long)((uintptr_t)__builtin_thread_pointer() - pthread_self());
    for (snapshot.tid_offset = 0; snapshot.tid_offset < 2048; snapshot.tid_offset += 4)
        if (*tid_of(pthread_self()) == tid)
            return;
    snapshot.tid_offset = -1;
}

// Not inlined: the frame that saved the place must stay alive while the thread is parked.
__attribute__((noinline)) void snapshot_freeze(struct thread *self) {
    struct frozen *frozen = snapshot.saved[self->id];
    SYS(rt_sigprocmask, SIG_BLOCK, NULL, &frozen->signal_mask, sizeof frozen->signal_mask);
    SYS(sigaltstack, NULL, &frozen->alternate_stack);
    SYS(get_robust_list, 0, &frozen->robust_list, &frozen->robust_size);
    fegetenv(&frozen->arithmetic);
    if (__builtin_setjmp(frozen->place))
        return;
    uint64_t all = ~UINT64_C(0);
    SYS(rt_sigprocmask, SIG_SETMASK, &all, NULL, sizeof all);
    snapshot.awaited--;
    for (;;) // The original is only ever copied.
        real_nap(3600 * SECOND);
}

static int thaw(void *argument) {
    struct frozen *frozen = argument;
    this_thread->tid = (pid_t)SYS(gettid);
    frozen->alternate_stack.ss_flags &= SS_DISABLE;
    SYS(sigaltstack, &frozen->alternate_stack);
    SYS(set_robust_list, frozen->robust_list, frozen->robust_size);
    SYS(rt_sigprocmask, SIG_SETMASK, &frozen->signal_mask, NULL, sizeof frozen->signal_mask);
    fesetenv(&frozen->arithmetic);
    __builtin_longjmp(frozen->place, 1);
}

void snapshot_revive(struct thread *thread) {
    extern int __clone(int (*)(void *), void *, int, void *, ...);
    struct frozen *frozen = thread->frozen;
    pid_t *tid = tid_of(thread->handle);
    thread->frozen = NULL;
    int flags = CLONE_VM | CLONE_FS | CLONE_FILES | CLONE_SIGHAND | CLONE_THREAD | CLONE_SYSVSEM |
                CLONE_SETTLS | CLONE_PARENT_SETTID | CLONE_CHILD_CLEARTID;
    char *stack = frozen->first_stack + sizeof frozen->first_stack;
    pid_t started = __clone(thaw, stack, flags, frozen, tid, thread->handle + snapshot.tls_offset, tid);
    if (started < 0)
        runtime_give_up("the system refused to start a thread; raise the limit on processes");
    thread->tid = started;
}

// A sanitizer keeps books on each thread, and needs to see the fork.
static bool has_sanitizer(void) {
    extern void __sanitizer_print_stack_trace(void) __attribute__((weak));
    return __sanitizer_print_stack_trace != NULL;
}

bool snapshot_prepare(struct thread *self) {
    long count = 0;
    EACH_THREAD (thread) {
        count++;
        if (thread != self && (has_sanitizer() || snapshot.tid_offset < 0 || thread->state == THREAD_AWAY ||
                               thread->locks_held || thread->id >= MAX_COUNTED_THREADS))
            return false; // A held mutex names its owner by the kernel's id, which a copy does not keep.
    }
    struct stat tasks = {0};
    if (!has_sanitizer() && SYS(newfstatat, AT_FDCWD, "/proc/self/task", &tasks, 0) == 0 &&
        (long)tasks.st_nlink - 2 > count)
        return false;
    scheduler.watcher = NULL;
    EACH_THREAD (thread) {
        if (thread == self)
            continue;
        if (!(snapshot.saved[thread->id] = reserve_pages(sizeof(struct frozen))))
            return false;
        snapshot.awaited++;
        sched_order(thread, ORDER_FREEZE);
    }
    while (snapshot.awaited)
        real_nap(50 * MICROSECOND);
    return true;
}

pid_t snapshot_bare_fork(void) {
    extern pid_t _Fork(void) __attribute__((weak));
    if (_Fork)
        return _Fork();
    if (snapshot.tid_offset < 0)
        return fork();
    pid_t *tid = tid_of(pthread_self()); // The two places for it cover both orders of arguments.
    long pid = SYS(clone, CLONE_CHILD_SETTID | CLONE_CHILD_CLEARTID | SIGCHLD, 0, 0, tid, tid);
    errno = pid < 0 ? (int)-pid : errno;
    return pid < 0 ? -1 : (pid_t)pid;
}

pid_t snapshot_fork(struct thread *self) {
    pid_t pid = has_sanitizer() ? REAL(fork)() : snapshot_bare_fork();
    if (pid != 0)
        return pid;
    self->tid = (pid_t)SYS(gettid);
    EACH_THREAD (thread)
        if (thread != self)
            thread->frozen = snapshot.saved[thread->id];
    return 0;
}

void snapshot_await_leaver(void) {
    struct thread *leaver = scheduler.leaving;
    if (!leaver)
        return;
    scheduler.leaving = NULL;
    struct timespec span = {0, MILLISECOND};
    // The main thread stays as a zombie, and another may be stuck in libc behind a lock of a parked thread.
    for (int tries = leaver->id ? 1000 : 0; tries; tries--) {
        long status = -ETIMEDOUT; // Only the kernel reads the word: a detached thread's stack may be gone.
        if (snapshot.tid_offset < 0)
            real_nap(20 * MICROSECOND);
        else
            status = SYS(futex, tid_of(leaver->handle), FUTEX_WAIT, leaver->tid, &span);
        scheduler.progress++;
        if ((status != -ETIMEDOUT && status != -EINTR) || SYS(tgkill, SYS(getpid), leaver->tid, 0) < 0)
            return;
    }
}
