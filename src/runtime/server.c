// The driver's side of the link to the supervisor.
#include "runtime/modules.h"
#include "runtime/run.h"
#include "runtime/sched/processor.h"
#include "runtime/sched/snapshot.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>

static struct {
    bool tried;
    int socket;
    volatile pid_t run;
} server;

// The target's own children are not to load the runtime. The supervisor puts it first in the list.
static void restore_preload(void) {
#ifndef RUNTIME_IS_LINKED
    char *list = getenv("LD_PRELOAD");
    const char *rest = list ? text_find(list, ":") : NULL;
    if (rest)
        text_copy(list, text_length(rest), rest + 1);
    else
        unsetenv("LD_PRELOAD");
#endif
}

void runtime_start(void) {
    if (server.tried || runtime.channel)
        return;
    server.tried = true;
    char *descriptors = getenv(CHANNEL_VARIABLE);
    if (!descriptors)
        return;
    int memory = (int)strtol(descriptors, &descriptors, 10);
    server.socket = (int)strtol(descriptors + 1, NULL, 10);
    long mapped = SYS(mmap, 0, sizeof(struct channel), PROT_READ | PROT_WRITE, MAP_SHARED, memory);
    if (mapped < 0)
        return;
    SYS(close, memory);
    SYS(fcntl, server.socket, F_SETFD, FD_CLOEXEC);
    unsetenv(CHANNEL_VARIABLE);
    restore_preload();
    runtime_start_with((struct channel *)mapped);
}

static void say(char word) {
    if (SYS(write, server.socket, &word, 1) != 1)
        runtime_give_up("the target closed the descriptor that links it to Jostle");
}

static void end_run_and_exit(int number) {
    (void)number;
    if (server.run)
        SYS(kill, -server.run, SIGKILL);
    SYS(exit_group, 0);
}

static void become_run(pid_t driver, const struct sigaction *target_action, const uint64_t *target_mask) {
    SYS(setpgid, 0, 0); // A group of its own, so that all that it starts can be ended with it.
    SYS(prctl, PR_SET_PDEATHSIG, SIGKILL);
    if (SYS(getppid) != driver)
        SYS(exit_group, 0);
    SYS(close, server.socket);
    __sigaction(SIGTERM, target_action, NULL);
    SYS(rt_sigprocmask, SIG_SETMASK, target_mask, NULL, sizeof *target_mask);
    runtime.result->pid = (pid_t)SYS(getpid);
}

static void await_run(void) {
    int status = 0;
    while (SYS(wait4, server.run, &status, 0, NULL) == -EINTR)
        continue;
    SYS(kill, -server.run, SIGKILL);
    server.run = 0;
    runtime.result->status = status;
}

// Returns in each run.
static void fork_runs(struct thread *self) {
    // The supervisor's death arrives as SIGTERM. No other signal is for the driver.
    struct sigaction target_action, target_child_action;
    uint64_t target_mask, mask = ~(UINT64_C(1) << (SIGTERM - 1));
    SYS(rt_sigprocmask, SIG_SETMASK, &mask, &target_mask, sizeof mask);
    __sigaction(SIGTERM, &(struct sigaction){.sa_handler = end_run_and_exit}, &target_action);
    __sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_DFL}, &target_child_action);
    SYS(prctl, PR_SET_PDEATHSIG, SIGTERM);
    pid_t driver = (pid_t)SYS(getpid);
    say(SAY_READY);
    for (char word; SYS(read, server.socket, &word, 1) == 1; say(SAY_DONE)) {
        processor_claim();
        pid_t pid = snapshot_fork(self);
        if (pid < 0)
            runtime_give_up("cannot fork a run: the system is out of memory or processes");
        if (pid == 0) {
            __sigaction(SIGCHLD, &target_child_action, NULL);
            become_run(driver, &target_action, &target_mask);
            return;
        }
        server.run = pid;
        await_run();
    }
    end_run_and_exit(0);
}

void runtime_serve(void) {
    struct thread *self = this_thread;
    sched_settle(self);
    runtime_enter(self);
    modules_publish();
    if (!runtime.channel->settings.in_place) {
        if (!snapshot_prepare(self)) {
            runtime.channel->abilities.wants_earlier_fork = true;
            runtime_give_up("threads that cannot be copied were running before the target started");
        }
        fork_runs(self);
    }
    runtime_leave(self);
}
