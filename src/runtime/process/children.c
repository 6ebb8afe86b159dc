#include "runtime/process/children.h"

#include "runtime/base/proc.h"
#include "runtime/process/checkpoint.h"

#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>

static struct {
    volatile pid_t run;
    bool adopts_orphans;
} children;

bool children_adopt_orphans(void) {
    return children.adopts_orphans = !sched_has_children() && SYS(prctl, PR_SET_CHILD_SUBREAPER, 1) == 0;
}

static bool is_checkpoint(pid_t pid) {
    if (checkpoints)
        EACH_CHECKPOINT(checkpoint)
    if (checkpoint->pid == pid)
        return true;
    return false;
}

// What left the run's process group comes to the driver once its parent has died. On a kernel with no list of
// children, they are left to the keeper.
static void end_orphans(void) {
    for (bool has_ended_any = children.adopts_orphans; has_ended_any && sched_has_children();) {
        char path[64], list[4096];
        text_compose(path, sizeof path, "/proc/self/task/%ld/children", SYS(getpid));
        proc_read(path, list, sizeof list);
        has_ended_any = false;
        for (const char *at = list, *end; (end = text_find(at, " ")); at = end + 1) {
            pid_t pid = (pid_t)proc_first_number(at);
            if (!is_checkpoint(pid) && SYS(kill, pid, SIGKILL) == 0)
                has_ended_any |= SYS(wait4, pid, NULL, __WALL, NULL) == pid;
        }
    }
}

static void end_when_late(pid_t run, int64_t patience) {
    uint64_t child_signal = UINT64_C(1) << (SIGCHLD - 1);
    int64_t deadline = real_nanoseconds(CLOCK_MONOTONIC) + patience;
    for (siginfo_t info = {0};
         SYS(waitid, P_PID, run, &info, WEXITED | WNOHANG | WNOWAIT) == 0 && !info.si_pid;) {
        if (real_nanoseconds(CLOCK_MONOTONIC) > deadline)
            SYS(kill, run, SIGKILL);
        SYS(rt_sigtimedwait, &child_signal, NULL, (&(struct timespec){0, 50 * MILLISECOND}),
            sizeof child_signal);
    }
}

void children_await_run(pid_t run, int64_t patience) {
    int status = 0;
    struct rusage usage = {0};
    children.run = run;
    if (patience != NEVER)
        end_when_late(run, patience);
    while (SYS(wait4, run, &status, 0, &usage) == -EINTR)
        continue;
    SYS(kill, -run, SIGKILL);
    children.run = 0;
    end_orphans();
    runtime.result->status = status;
    runtime.result->processor_time = (usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) * SECOND +
                                     (usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) * MICROSECOND;
}

void children_end_run(void) {
    if (children.run) {
        SYS(kill, -children.run, SIGKILL);
        SYS(kill, children.run, SIGKILL);
    }
    end_orphans();
}
