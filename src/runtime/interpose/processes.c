// Exiting, and the target's own child processes. Those are not scheduled: each leaves Jostle's control at the
// fork.
#include "runtime/levers/syscall.h"
#include "runtime/oracles/crash.h"
#include "runtime/process/run.h"
#include "runtime/sched/sched.h"
#include "runtime/sched/snapshot.h"

#include <stdlib.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

static void announce_fork(void) {
    struct thread *self = scheduled_thread();
    if (!self || !runtime.running)
        return;
    runtime_enter(self);
    sched_lock(self);
    spin_unlock(&scheduler.lock);
    RUN_HOOKS(on_fork, self);
    runtime_leave(self);
}

// The handlers that prepare for a fork run in reverse, so this one follows those that take the target's
// locks.
static void watch_forks(void) {
    pthread_atfork(announce_fork, NULL, NULL);
}
REGISTER(on_start, watch_forks);

// A real vfork child would run our wrappers on its parent's state.
EXPORT pid_t vfork(void) {
    pid_t pid = syscall_fails(EAGAIN, CALLER) ? -1 : snapshot_bare_fork();
    if (pid == 0)
        runtime_detach_child();
    return pid;
}

EXPORT pid_t fork(void) {
    return syscall_fails(EAGAIN, CALLER) ? -1 : REAL(fork)();
}

// A run leads a process group, and a leader may not start a session. So it first joins the driver's group.
EXPORT pid_t setsid(void) {
    if (runtime_is_forked_run() && getsid(0) != getpid())
        setpgid(0, getpgid(getppid()));
    return REAL(setsid)();
}

struct child_query {
    idtype_t type;
    id_t id;
    int options;
};

static bool child_is_ready(const void *context) {
    const struct child_query *query = context;
    siginfo_t info;
    info.si_pid = 0;
    return SYS(waitid, query->type, query->id, &info, query->options | WNOHANG | WNOWAIT) != 0 || info.si_pid;
}

// False, with errno set, if a signal ended the wait.
static bool await_child(struct child_query query, uintptr_t caller) {
    struct thread *self = scheduled_thread();
    if (!self)
        return true;
    sched_point(self, POINT_SYNC, caller);
    struct wait wait = {
        .kind = WAIT_CHILD, .deadline = NEVER, .ready = child_is_ready, .context = &query, .external = true};
    wait.object = query.type == P_PID ? (void *)(uintptr_t)query.id : NULL;
    while (!(query.options & WNOHANG) && !child_is_ready(&query)) {
        sched_test_cancel(self);
        if (sched_block(self, wait) == WAKE_SIGNAL && !self->restarts_calls) {
            errno = EINTR;
            return false;
        }
    }
    return true;
}

static struct child_query query_for(pid_t pid, int options) {
    idtype_t type = pid > 0 ? P_PID : pid == -1 ? P_ALL : P_PGID;
    return (struct child_query){type, (id_t)(pid > 0 ? pid : pid ? -pid : getpgrp()), options | WEXITED};
}

EXPORT pid_t waitpid(pid_t pid, int *status, int options) {
    return await_child(query_for(pid, options), CALLER) ? REAL(waitpid)(pid, status, options) : -1;
}

EXPORT pid_t wait(int *status) {
    return await_child(query_for(-1, 0), CALLER) ? REAL(wait)(status) : -1;
}

EXPORT pid_t wait4(pid_t pid, int *status, int options, struct rusage *usage) {
    return await_child(query_for(pid, options), CALLER) ? REAL(wait4)(pid, status, options, usage) : -1;
}

EXPORT int waitid(idtype_t type, id_t id, siginfo_t *info, int options) {
    return await_child((struct child_query){type, id, options}, CALLER)
               ? REAL(waitid)(type, id, info, options)
               : -1;
}

#define WRAP_EXEC(name, parameters, arguments)       \
    EXPORT int name parameters {                     \
        count_loss(LIMIT_EXEC, 1);                   \
        int status = REAL(name) arguments;           \
        count_loss(LIMIT_EXEC, -1); /* It failed. */ \
        return status;                               \
    }
WRAP_EXEC(execv, (const char *path, char *const argv[]), (path, argv))
WRAP_EXEC(execvp, (const char *name, char *const argv[]), (name, argv))
WRAP_EXEC(execve, (const char *path, char *const argv[], char *const envp[]), (path, argv, envp))

EXPORT void exit(int status) {
    crash_check_exit();
    REAL(exit)(status);
    __builtin_unreachable();
}

EXPORT void _exit(int status) {
    crash_check_exit();
    for (;;)
        SYS(exit_group, status);
}
