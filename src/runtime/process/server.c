// The driver's side of the link to the supervisor.
#include "runtime/base/modules.h"
#include "runtime/process/checkpoint.h"
#include "runtime/process/children.h"
#include "runtime/process/huge_pages.h"
#include "runtime/process/open_files.h"
#include "runtime/process/resume.h"
#include "runtime/process/run.h"
#include "runtime/sched/processor.h"
#include "runtime/sched/snapshot.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>

static struct {
    bool tried;
    uint64_t runs;
    size_t event_bytes; // that the latest run wrote
    int socket;
    pid_t keeper, driver;
    pid_t run; // set only in the run itself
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
    children_end_run();
    SYS(exit_group, 0);
}

// A fork does not copy the page tables of shared memory. A read maps 16 pages at once, and a write only one.
static void map_channel(void) {
    enum { MAPPED_AT_ONCE = 64 << 10 };
    const volatile char *events = (const char *)runtime.channel->events;
    (void)*(const volatile char *)runtime.result;
    for (size_t at = 0; at < server.event_bytes; at += MAPPED_AT_ONCE)
        (void)events[at];
}

// The first thing that a run does, whether the driver or a checkpoint forked it.
static void become_run(void) {
    SYS(setpgid, 0, 0); // A group of its own, so that all that it starts can be ended with it.
    SYS(prctl, PR_SET_PDEATHSIG, SIGKILL);
    if (SYS(getppid) != server.driver)
        SYS(exit_group, 0);
    map_channel();
    open_files_rewind();
    server.run = (pid_t)SYS(getpid);
    SYS(kill, server.keeper, CHANNEL_RUN_SIGNAL);
}

bool runtime_is_forked_run(void) {
    return server.run == SYS(getpid);
}

// Returns in each run that starts from the beginning.
static void fork_runs(struct thread *self) {
    // The keeper's death arrives as SIGTERM. No other signal is for the driver.
    struct sigaction target_action, target_child_action;
    uint64_t target_mask, mask = ~(UINT64_C(1) << (SIGTERM - 1));
    SYS(rt_sigprocmask, SIG_SETMASK, &mask, &target_mask, sizeof mask);
    __sigaction(SIGTERM, &(struct sigaction){.sa_handler = end_run_and_exit}, &target_action);
    __sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_DFL}, &target_child_action);
    SYS(prctl, PR_SET_PDEATHSIG, SIGTERM);
    server.keeper = (pid_t)SYS(getppid);
    server.driver = (pid_t)SYS(getpid);
    if (children_adopt_orphans() && !snapshot_has_sanitizer())
        checkpoints_start(become_run);
    open_files_note(true);
    say(SAY_READY);
    for (char word; SYS(read, server.socket, &word, 1) == 1; resume_publish(), say(SAY_DONE)) {
        // A long run gains nothing from a cheaper fork, and its checkpoints would keep the small pages too.
        if (!snapshot_has_sanitizer() && runtime.channel->request.empty_tape.duration < 2 * SECOND)
            gather_huge_pages(server.runs++);
        if (resume_run())
            continue;
        processor_claim();
        pid_t pid = snapshot_fork(self);
        if (pid < 0)
            runtime_give_up("cannot fork a run: the system is out of memory or processes");
        if (pid == 0) {
            become_run();
            SYS(close, server.socket);
            __sigaction(SIGCHLD, &target_child_action, NULL);
            __sigaction(SIGTERM, &target_action, NULL);
            SYS(rt_sigprocmask, SIG_SETMASK, &target_mask, NULL, sizeof target_mask);
            return;
        }
        children_await_run(pid, NEVER);
        server.event_bytes = channel_event_count(runtime.channel) * sizeof(struct event);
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
