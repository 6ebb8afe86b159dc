#include "util/child.h"

#include "util/memory.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

void child_become(const struct child *child) {
    prctl(PR_SET_PDEATHSIG, child->orphan_signal ? child->orphan_signal : SIGKILL);
    int nothing = child->reads_stdin ? -1 : open("/dev/null", O_RDONLY | O_CLOEXEC);
    if (nothing >= 0)
        dup2(nothing, STDIN_FILENO);
    if (child->out)
        dup2(child->out, STDOUT_FILENO);
    if (child->err)
        dup2(child->err, STDERR_FILENO);
    for (size_t i = 0; i < child->env_count; i++)
        putenv(child->env[i]);
    if (child->prepare)
        child->prepare(child->context);
    signal(SIGPIPE, SIG_DFL);
    sigprocmask(SIG_SETMASK, &(sigset_t){0}, NULL);
    if (child->folder && chdir(child->folder) != 0) {
        dprintf(STDERR_FILENO, "cannot run %s in %s: %s\n", child->argv[0], child->folder, strerror(errno));
    } else {
        execvp(child->argv[0], child->argv);
        dprintf(STDERR_FILENO, "cannot run %s: %s\n", child->argv[0], strerror(errno));
    }
    _exit(CHILD_CANNOT_RUN);
}

static int cannot_start(struct error *error) {
    fail(error, "cannot start a process: %s", strerror(errno));
    return -1;
}

pid_t child_start(const struct child *child, struct error *error) {
    fflush(NULL);
    pid_t pid = fork();
    if (pid == 0)
        child_become(child);
    return pid < 0 ? cannot_start(error) : pid;
}

int child_wait(pid_t pid) {
    int status = 0;
    while (waitpid(pid, &status, 0) < 0 && errno == EINTR)
        kill(pid, SIGTERM);
    return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
}

int child_run(const struct child *child, struct error *error) {
    pid_t pid = child_start(child, error);
    return pid < 0 ? -1 : child_wait(pid);
}

int child_capture(const struct child *child, char **output, size_t *size, struct error *error) {
    size_t used = 0, capacity = 4096;
    *output = xalloc(capacity);
    if (size)
        *size = 0;
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return cannot_start(error);
    struct child piped = *child;
    piped.out = ends[1];
    pid_t pid = child_start(&piped, error);
    close(ends[1]);
    for (ssize_t got; (got = read(ends[0], *output + used, capacity - used - 1)) > 0;) {
        used += (size_t)got;
        if (used + 1 == capacity)
            *output = xrealloc(*output, capacity *= 2);
    }
    close(ends[0]);
    (*output)[used] = '\0';
    if (size)
        *size = used;
    return pid < 0 ? -1 : child_wait(pid);
}
