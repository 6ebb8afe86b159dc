#include "exec/keeper.h"

#include "util/clock.h"
#include "util/files.h"
#include "util/text.h"

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/wait.h>
#include <unistd.h>

enum { MEBIBYTE = 1 << 20, USUAL_DISK_LIMIT = 4096, WATCHED_FOLDERS = 2 };

struct keeper {
    const struct target *target;
    const struct launch *launch;
    pid_t driver, run; // The run is the latest to have announced itself, and may be over.
    pid_t watched;     // the run, or the driver while it loads the target
    pid_t breached;    // the latest that was told to end
    int driver_status;
    long free_before[WATCHED_FOLDERS], free_lately[WATCHED_FOLDERS];
    double breached_at;
};

const char *keeper_temporary_folder(void) {
    const char *temporary = getenv("TMPDIR");
    return temporary && folder_exists(temporary) ? temporary : "/tmp";
}

// LONG_MAX for a folder that nothing can fill.
static long free_mebibytes(const char *folder) {
    struct statvfs disk;
    bool can_fill = statvfs(folder, &disk) == 0 && disk.f_blocks && !(disk.f_flag & ST_RDONLY);
    return can_fill ? (long)(disk.f_bavail * disk.f_frsize / MEBIBYTE) : LONG_MAX;
}

long keeper_default_disk_limit(const char *folder) {
    long here = free_mebibytes(folder), temporary = free_mebibytes(keeper_temporary_folder());
    long half = (here < temporary ? here : temporary) / 2;
    return half < 1 ? 1 : half < USUAL_DISK_LIMIT ? half : USUAL_DISK_LIMIT;
}

// A number from /proc/PID/stat, counting from the one after the state, or 0.
static long statistic(pid_t pid, int index) {
    struct error ignored;
    char *path = text_format("/proc/%d/stat", pid), *line = file_read(path, 4096, NULL, &ignored);
    const char *at = line ? strrchr(line, ')') : NULL; // The name may hold brackets too.
    for (int spaces = index + 2; at && spaces; spaces--)
        at = strchr(at + 1, ' ');
    long value = at ? strtol(at, NULL, 10) : 0;
    free(path);
    free(line);
    return value;
}
enum { STATISTIC_PARENT = 0, STATISTIC_RESIDENT_PAGES = 20 };

static void trim_output(int fd) {
    struct stat output;
    if (fstat(fd, &output) == 0 && output.st_size > 4 * OUTPUT_TAIL)
        fallocate(fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, OUTPUT_HEAD,
                  output.st_size - OUTPUT_HEAD - OUTPUT_TAIL);
}

// By the fall in free space, which counts every way to take some, and the run's children too.
static bool took_too_much_disk(struct keeper *keeper, bool is_new) {
    const char *folders[WATCHED_FOLDERS] = {keeper->launch->scratch, keeper->target->folder};
    bool too_much = false;
    for (int i = 0; i < WATCHED_FOLDERS; i++) {
        long now = free_mebibytes(folders[i]);
        keeper->free_before[i] = is_new ? keeper->free_lately[i] : keeper->free_before[i];
        keeper->free_lately[i] = now;
        too_much |= keeper->free_before[i] - now > keeper->target->disk_limit;
    }
    return too_much && keeper->target->disk_limit > 0;
}

// The kernel says who sent each signal. An id in the channel could be anything, since the target can write
// there.
static void take_announcements(struct keeper *keeper) {
    sigset_t announcement;
    sigemptyset(&announcement);
    sigaddset(&announcement, CHANNEL_RUN_SIGNAL);
    for (siginfo_t info; sigtimedwait(&announcement, &info, &(struct timespec){0}) > 0;)
        if (info.si_code == SI_USER)
            keeper->run = info.si_pid;
}

static enum run_ending passed_limit(const struct keeper *keeper, bool fills_disk, double deadline) {
    long resident = statistic(keeper->watched, STATISTIC_RESIDENT_PAGES) / (MEBIBYTE / sysconf(_SC_PAGESIZE));
    if (fills_disk)
        return ENDED_BY_DISK;
    if (keeper->target->memory_limit > 0 && resident > keeper->target->memory_limit)
        return ENDED_BY_MEMORY;
    return deadline > 0 && clock_seconds() > deadline ? ENDED_BY_TIMEOUT : ENDED_ITSELF;
}

static void enforce_limits(struct keeper *keeper) {
    struct breach *breach = keeper->launch->breach;
    // Read first, so that a run which is still alive below is this one.
    uint64_t serial = breach->serial;
    double deadline = breach->deadline;
    take_announcements(keeper);
    pid_t watched = keeper->run ? keeper->run : keeper->driver;
    bool fills_disk = took_too_much_disk(keeper, watched != keeper->watched);
    keeper->watched = watched;
    trim_output(keeper->launch->output);
    if (keeper->run && statistic(keeper->run, STATISTIC_PARENT) != keeper->driver) // It is over.
        return;
    if (keeper->breached == watched && breach->ended_serial == serial) {
        if (clock_seconds() - keeper->breached_at > GRACE_SECONDS)
            kill(watched, SIGKILL);
        return;
    }
    enum run_ending ending = passed_limit(keeper, fills_disk, deadline);
    if (ending == ENDED_ITSELF)
        return;
    breach->ending = ending;
    breach->ended_serial = serial;
    keeper->breached = watched;
    keeper->breached_at = clock_seconds();
    kill(watched, keeper->run ? CHANNEL_TIMEOUT_SIGNAL : SIGKILL);
}

// False once no child is left.
static bool reap(struct keeper *keeper) {
    pid_t pid;
    for (int status; (pid = waitpid(-1, &status, WNOHANG)) > 0;)
        if (pid == keeper->driver) {
            keeper->driver_status = status;
            keeper->driver = 0;
        }
    return pid == 0;
}

static bool kill_children(void) {
    DIR *processes = opendir("/proc");
    bool any = false;
    for (const struct dirent *entry; processes && (entry = readdir(processes));) {
        pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);
        if (pid > 0 && statistic(pid, STATISTIC_PARENT) == getpid())
            any |= kill(pid, SIGKILL) == 0;
    }
    if (processes)
        closedir(processes);
    return any;
}

// Each death hands the keeper that process's children, so this ends the whole tree.
static void end_descendants(struct keeper *keeper) {
    if (keeper->driver) {
        kill(keeper->driver, SIGKILL);
        waitpid(keeper->driver, &keeper->driver_status, 0);
    }
    while (reap(keeper) && kill_children())
        wait(NULL);
}

// Another driver's link must close when the supervisor closes it.
static void close_all_but(int kept) {
    DIR *open = opendir("/proc/self/fd");
    for (const struct dirent *entry; open && (entry = readdir(open));) {
        int fd = (int)strtol(entry->d_name, NULL, 10);
        if (entry->d_name[0] != '.' && fd != kept && fd != dirfd(open))
            close(fd);
    }
    if (open)
        closedir(open);
}

static _Noreturn void keep(struct keeper *keeper, pid_t supervisor, const sigset_t *awaited) {
    close_all_but(keeper->launch->output);
    took_too_much_disk(keeper, true);
    while (getppid() == supervisor && reap(keeper) && keeper->driver &&
           sigtimedwait(awaited, NULL, &(struct timespec){0, TICK_MS * 1000000L}) != SIGTERM)
        enforce_limits(keeper);
    end_descendants(keeper);
    if (getppid() != supervisor)
        path_remove(keeper->launch->scratch);
    int status = keeper->driver_status;
    _exit(WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status));
}

pid_t keeper_fork(const struct target *target, const struct launch *launch) {
    sigset_t awaited, all, before;
    sigemptyset(&awaited);
    sigaddset(&awaited, SIGTERM);
    sigaddset(&awaited, SIGCHLD);
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, &before);
    pid_t supervisor = getpid(), pid = fork();
    if (pid != 0) {
        sigprocmask(SIG_SETMASK, &before, NULL);
        return pid;
    }
    setpgid(0, 0); // A signal to the supervisor's group must leave someone to clean up.
    prctl(PR_SET_NAME, "jostle-keeper");
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    prctl(PR_SET_PDEATHSIG, SIGTERM);
    signal(SIGCHLD, SIG_DFL);
    pid_t self = getpid();
    struct keeper keeper = {target, launch, .driver = fork()};
    if (keeper.driver < 0)
        _exit(127);
    if (keeper.driver)
        keep(&keeper, supervisor, &awaited);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() != self)
        _exit(127);
    return 0;
}
