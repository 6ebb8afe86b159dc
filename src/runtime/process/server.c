// The driver's side of the link to the supervisor.
#include "runtime/base/modules.h"
#include "runtime/process/run.h"
#include "runtime/sched/processor.h"
#include "runtime/sched/snapshot.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

static struct {
    bool tried;
    int socket;
    volatile pid_t run; // In the driver it is the present run, and in a run the run itself.
    pid_t keeper;
    bool adopts_orphans;
    size_t open_count, unrewound_count;
    struct {
        int fd;
        long offset;
    } open_files[MAX_REWOUND_FILES];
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

// What left the run's process group comes to the driver once its parent has died.
static void end_orphans(void) {
    while (server.adopts_orphans && sched_has_children()) {
        char path[64], list[4096] = "";
        text_compose(path, sizeof path, "/proc/self/task/%ld/children", SYS(getpid));
        long fd = SYS(openat, AT_FDCWD, path, O_RDONLY | O_CLOEXEC), size = SYS(read, fd, list, sizeof list);
        SYS(close, fd);
        if (size <= 0) // This kernel has no such list, so they are left to the keeper.
            return;
        for (long at = 0, pid = 0; at < size; at++) {
            if (list[at] == ' ' && SYS(kill, pid, SIGKILL) != 0)
                return;
            if (list[at] == ' ')
                SYS(wait4, pid, NULL, __WALL, NULL);
            pid = list[at] == ' ' ? 0 : pid * 10 + list[at] - '0';
        }
    }
}

// Runs share the files that the imports opened, and each must find them where the imports left them.
static void note_open_files(void) {
    for (int fd = STDERR_FILENO + 1; fd < server.socket; fd++) {
        long offset = SYS(lseek, fd, 0, SEEK_CUR);
        if (offset >= 0 && server.open_count == MAX_REWOUND_FILES) {
            server.unrewound_count++;
        } else if (offset >= 0) {
            server.open_files[server.open_count].fd = fd;
            server.open_files[server.open_count++].offset = offset;
        }
    }
}

static void end_run_and_exit(int number) {
    (void)number;
    if (server.run) {
        SYS(kill, -server.run, SIGKILL);
        SYS(kill, server.run, SIGKILL);
    }
    end_orphans();
    SYS(exit_group, 0);
}

static void become_run(pid_t driver, const struct sigaction *target_action, const uint64_t *target_mask) {
    SYS(setpgid, 0, 0); // A group of its own, so that all that it starts can be ended with it.
    SYS(prctl, PR_SET_PDEATHSIG, SIGKILL);
    if (SYS(getppid) != driver)
        SYS(exit_group, 0);
    SYS(close, server.socket);
    for (size_t i = 0; i < server.open_count; i++)
        SYS(lseek, server.open_files[i].fd, server.open_files[i].offset, SEEK_SET);
    __sigaction(SIGTERM, target_action, NULL);
    SYS(rt_sigprocmask, SIG_SETMASK, target_mask, NULL, sizeof *target_mask);
    count_loss(LIMIT_REWOUND_FILES, server.unrewound_count);
    server.run = (pid_t)SYS(getpid);
    SYS(kill, server.keeper, CHANNEL_RUN_SIGNAL);
}

bool runtime_is_forked_run(void) {
    return server.run == SYS(getpid);
}

static void await_run(void) {
    int status = 0;
    while (SYS(wait4, server.run, &status, 0, NULL) == -EINTR)
        continue;
    SYS(kill, -server.run, SIGKILL);
    server.run = 0;
    end_orphans();
    runtime.result->status = status;
}

// Returns in each run.
static void fork_runs(struct thread *self) {
    // The keeper's death arrives as SIGTERM. No other signal is for the driver.
    struct sigaction target_action, target_child_action;
    uint64_t target_mask, mask = ~(UINT64_C(1) << (SIGTERM - 1));
    SYS(rt_sigprocmask, SIG_SETMASK, &mask, &target_mask, sizeof mask);
    __sigaction(SIGTERM, &(struct sigaction){.sa_handler = end_run_and_exit}, &target_action);
    __sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_DFL}, &target_child_action);
    SYS(prctl, PR_SET_PDEATHSIG, SIGTERM);
    server.adopts_orphans = !sched_has_children() && SYS(prctl, PR_SET_CHILD_SUBREAPER, 1) == 0;
    note_open_files();
    server.keeper = (pid_t)SYS(getppid);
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
        const struct settings *settings = &runtime.channel->settings;
        // A run would not be the parent of a process that the imports started.
        bool has_children = settings->form != FORM_PROGRAM && settings->fork_point == FORK_AFTER_IMPORT &&
                            sched_has_children();
        if (has_children || !snapshot_prepare(self)) {
            runtime.channel->abilities.wants_earlier_fork = true;
            runtime_give_up("threads that cannot be copied were running before the target started");
        }
        fork_runs(self);
    }
    runtime_leave(self);
}
