#include "runtime/sched/snapshot.h"

#include "runtime/base/jump.h"
#include "runtime/base/modules.h"
#include "runtime/base/unwind.h"

#include <fcntl.h>
#include <fenv.h>
#include <gnu/libc-version.h>
#include <linux/futex.h>
#include <sched.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <unistd.h>

extern int __clone(int (*)(void *), void *, int, void *, ...);

struct frozen {
    jump_buffer registers;
    uint64_t signal_mask;
    stack_t alternate_stack;
    void *robust_list;
    size_t robust_size;
    fenv_t arithmetic;
    _Alignas(16) char first_stack[8 << 10];
};

static struct {
    long tid_offset;      // in libc's thread descriptor, or -1
    long join_offset;     // likewise
    long tls_offset;      // of the thread pointer from the descriptor
    struct frozen *saved; // by thread number
    atomic_int awaited, releases;
    atomic_bool is_in_loader;
    void (*first)(void);
} snapshot;

static pid_t *tid_of(pthread_t handle) {
    return (pid_t *)(handle + snapshot.tid_offset);
}

// The word that the kernel clears when the thread ends, and that pthread_join waits on.
static int *join_word_of(pthread_t handle) {
    return (int *)(handle + snapshot.join_offset);
}

static long find_tid_offset(void) {
    pid_t tid = (pid_t)SYS(gettid);
    for (long offset = 0; offset < 2048; offset += 4)
        if (*(const pid_t *)(pthread_self() + offset) == tid)
            return offset;
    return -1;
}

void snapshot_init(void) {
    uintptr_t join_word = 0;
    snapshot.saved = reserve_pages(MAX_THREADS * sizeof *snapshot.saved);
    snapshot.tls_offset = (long)((uintptr_t)__builtin_thread_pointer() - pthread_self());
    snapshot.join_offset = snapshot.tid_offset = find_tid_offset();
    // Up to glibc 2.42 the join word is the thread's id. Not every kernel can tell where a later one is.
    if (SYS(prctl, PR_GET_TID_ADDRESS, &join_word) == 0 && join_word)
        snapshot.join_offset = (long)(join_word - pthread_self());
    else if (strverscmp(gnu_get_libc_version(), "2.43") >= 0)
        snapshot.tid_offset = -1;
}

// The loader's lock names its owner by the kernel's id, which a copy does not keep. It is held while a
// library's constructors run.
static bool is_in_loader(void) {
    uint64_t frames[MAX_NATIVE_FRAMES];
    uint32_t depth, count = unwind_native(frames, MAX_NATIVE_FRAMES, MAX_NATIVE_FRAMES, NULL, &depth);
    const struct module *loader = module_at(getauxval(AT_BASE));
    for (uint32_t i = 0; loader && i < count; i++)
        if (module_holds(loader, frames[i] & ~FRAME_INTERRUPTED))
            return true;
    return false;
}

// Saves what the kernel keeps for the calling thread, and blocks its signals until unblock().
static struct frozen *save(const struct thread *self) {
    struct frozen *frozen = &snapshot.saved[self->id];
    uint64_t all = ~UINT64_C(0);
    SYS(rt_sigprocmask, SIG_SETMASK, &all, &frozen->signal_mask, sizeof all);
    SYS(sigaltstack, NULL, &frozen->alternate_stack);
    SYS(get_robust_list, 0, &frozen->robust_list, &frozen->robust_size);
    fegetenv(&frozen->arithmetic);
    return frozen;
}

static void unblock(const struct frozen *frozen) {
    SYS(rt_sigprocmask, SIG_SETMASK, &frozen->signal_mask, NULL, sizeof frozen->signal_mask);
}

// Not inlined: the frame that saved the registers must stay alive until the fork.
__attribute__((noinline)) void snapshot_freeze(struct thread *self) {
    int releases = snapshot.releases;
    if (is_in_loader())
        snapshot.is_in_loader = true;
    struct frozen *frozen = save(self);
    if (jump_mark(frozen->registers))
        return;
    if (--snapshot.awaited == 0)
        futex_rouse(&snapshot.awaited);
    while (snapshot.releases == releases)
        futex_sleep(&snapshot.releases, releases, NEVER);
    unblock(frozen);
}

void snapshot_release(void) {
    snapshot.releases++;
    SYS(futex, &snapshot.releases, FUTEX_WAKE_PRIVATE, INT32_MAX);
}

static int thaw(void *argument) {
    struct frozen *frozen = argument;
    this_thread->tid = (pid_t)SYS(gettid);
    frozen->alternate_stack.ss_flags &= SS_DISABLE;
    SYS(sigaltstack, &frozen->alternate_stack);
    SYS(set_robust_list, frozen->robust_list, frozen->robust_size);
    unblock(frozen);
    fesetenv(&frozen->arithmetic);
    jump_to(frozen->registers);
}

void snapshot_revive(struct thread *thread) {
    struct frozen *frozen = thread->frozen;
    thread->frozen = NULL;
    int flags = CLONE_VM | CLONE_FS | CLONE_FILES | CLONE_SIGHAND | CLONE_THREAD | CLONE_SYSVSEM |
                CLONE_SETTLS | CLONE_PARENT_SETTID | CLONE_CHILD_CLEARTID;
    char *stack = frozen->first_stack + sizeof frozen->first_stack;
    pid_t started = __clone(thaw, stack, flags, frozen, tid_of(thread->handle),
                            thread->handle + snapshot.tls_offset, join_word_of(thread->handle));
    if (started < 0)
        runtime_give_up("the system refused to start a thread; raise the limit on processes");
    thread->tid = started;
}

bool snapshot_has_sanitizer(void) {
    extern void __sanitizer_print_stack_trace(void) __attribute__((weak));
    return __sanitizer_print_stack_trace != NULL;
}

// A held mutex names its owner by the kernel's id, which a copy does not keep.
static bool cannot_be_copied(const struct thread *thread) {
    return thread->state == THREAD_AWAY || thread->locks_held;
}

bool snapshot_is_hindered(void) {
    EACH_THREAD (thread)
        if (cannot_be_copied(thread))
            return true;
    return scheduler.leaving;
}

// Threads that libc or the target started without pthread_create.
static bool has_unknown_threads(void) {
    long known = 0;
    struct stat tasks = {0};
    EACH_THREAD (thread)
        known += !thread->frozen;
    return SYS(newfstatat, AT_FDCWD, "/proc/self/task", &tasks, 0) == 0 && (long)tasks.st_nlink - 2 > known;
}

bool snapshot_prepare(struct thread *self) {
    bool can_copy = snapshot.saved && snapshot.tid_offset >= 0 && !snapshot_has_sanitizer();
    EACH_THREAD (thread)
        if ((thread != self || runtime.running) && (!can_copy || cannot_be_copied(thread)))
            return false;
    if (thread_numbered(0)->state == THREAD_FINISHED || (!snapshot_has_sanitizer() && has_unknown_threads()))
        return false;
    snapshot.is_in_loader = runtime.running && is_in_loader();
    EACH_THREAD (thread)
        if (thread != self && !thread->frozen) {
            snapshot.awaited++;
            sched_order(thread, ORDER_FREEZE);
        }
    for (int awaited; (awaited = snapshot.awaited); scheduler.progress++)
        futex_sleep(&snapshot.awaited, awaited, MILLISECOND);
    if (snapshot.is_in_loader)
        snapshot_release();
    return !snapshot.is_in_loader;
}

// In a copy of the process, only its first thread exists.
static void note_others_frozen(const struct thread *first) {
    scheduler.watcher = NULL;
    EACH_THREAD (thread)
        thread->frozen = thread == first ? NULL : &snapshot.saved[thread->id];
}

// The kernel keeps writing to a thread's restartable-sequence area, and a copy inherits its address. The
// restored main thread would die once the thread that it was copied from had been joined and unmapped.
static void give_up_rseq(void) {
    extern const ptrdiff_t __rseq_offset __attribute__((weak));
    extern const unsigned __rseq_size __attribute__((weak));
    enum { LEAST_SIZE = 32, UNREGISTER = 1 };
    if (&__rseq_size && __rseq_size)
        SYS(rseq, (char *)__builtin_thread_pointer() + __rseq_offset,
            __rseq_size > LEAST_SIZE ? __rseq_size : LEAST_SIZE, UNREGISTER, MACHINE_RSEQ_SIGNATURE);
}

__attribute__((noinline)) pid_t snapshot_branch(struct thread *self, void (*hold)(void)) {
    struct frozen *frozen = save(self);
    if (jump_mark(frozen->registers))
        return 0;
    long pid = SYS(clone, CLONE_PARENT | SIGCHLD);
    if (pid == 0 && self->id)
        give_up_rseq();
    if (pid == 0)
        hold();
    unblock(frozen);
    return (pid_t)pid;
}

// The main thread is always the first of its process, as much code assumes.
static int start_restored(void *frozen) {
    struct thread *self = this_thread;
    *tid_of(self->handle) = self->tid = (pid_t)SYS(gettid);
    note_others_frozen(self);
    snapshot.first();
    if (scheduler.running != self)
        snapshot_revive(scheduler.running);
    return thaw(frozen);
}

pid_t snapshot_restore(void (*first)(void)) {
    struct frozen *frozen = &snapshot.saved[0];
    pthread_t handle = thread_numbered(0)->handle;
    int flags = CLONE_PARENT | SIGCHLD | CLONE_SETTLS | CLONE_CHILD_CLEARTID;
    int saved_errno = errno;
    snapshot.first = first;
    pid_t pid = __clone(start_restored, frozen->first_stack + sizeof frozen->first_stack, flags, frozen, NULL,
                        handle + snapshot.tls_offset, join_word_of(handle));
    errno = saved_errno;
    return pid;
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
    pid_t pid = snapshot_has_sanitizer() ? REAL(fork)() : snapshot_bare_fork();
    if (pid != 0)
        return pid;
    self->tid = (pid_t)SYS(gettid);
    note_others_frozen(self);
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
        int *word = join_word_of(leaver->handle), value = 1; // A detached thread's stack may be gone.
        if (snapshot.tid_offset < 0)
            real_nap(20 * MICROSECOND);
        else if (!read_safely(&value, (uintptr_t)word, sizeof value) || !value ||
                 SYS(futex, word, FUTEX_WAIT, value, &span) == 0)
            return;
        scheduler.progress++;
        if (SYS(tgkill, SYS(getpid), leaver->tid, 0) < 0)
            return;
    }
}
