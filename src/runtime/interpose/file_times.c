#undef _FILE_OFFSET_BITS
#include "runtime/interpose/file_times.h"

#include "runtime/levers/syscall.h"
#include "runtime/sched/clock.h"
#include "runtime/sched/sched.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#ifdef RUNTIME_IS_HOSTED // libFuzzer shares the process, and needs the real times of its corpus.

void file_times_note_change(int fd) {
    (void)fd;
}

#else

enum { SLOTS = 2 * MAX_FILE_TIMES };

// One of the kernel's stamps on one file.
struct stamp {
    uint64_t key;
    int64_t shown;
};

static struct {
    int64_t began; // by the clock that the kernel stamps with
    size_t count;
    struct stamp *slots;
} stamps;

static void note_start(void) {
    stamps.began = real_nanoseconds(CLOCK_REALTIME);
    stamps.slots = runtime_is_first_world() ? NULL : reserve_pages(SLOTS * sizeof *stamps.slots);
}
REGISTER(on_start, note_start);

static bool is_modelled(void) {
    return stamps.slots && scheduled_thread();
}

// NULL for a stamp that the kernel cannot have made since the driver started.
static struct stamp *stamp_of(uint64_t device, uint64_t inode, int64_t seconds, int64_t nanoseconds) {
    if (seconds < stamps.began / SECOND || seconds > INT64_MAX / SECOND - 1)
        return NULL;
    int64_t real = seconds * SECOND + nanoseconds;
    if (real < stamps.began)
        return NULL;
    uint64_t key = hash_pair(hash_pair(device, inode), (uint64_t)real) | 1;
    size_t at = key / 2 % SLOTS;
    while (stamps.slots[at].key && stamps.slots[at].key != key)
        at = (at + 1) % SLOTS;
    if (!stamps.slots[at].key) {
        if (real > real_nanoseconds(CLOCK_REALTIME))
            return NULL;
        count_loss(LIMIT_FILE_TIMES, stamps.count == MAX_FILE_TIMES);
        if (stamps.count == MAX_FILE_TIMES)
            return NULL;
        stamps.count++;
        stamps.slots[at] =
            (struct stamp){key, clock_wall_time()}; // An unseen change dates from its first sight.
    }
    return &stamps.slots[at];
}

static struct timespec shown(uint64_t device, uint64_t inode, struct timespec real) {
    const struct stamp *stamp = stamp_of(device, inode, real.tv_sec, real.tv_nsec);
    return stamp ? (struct timespec){stamp->shown / SECOND, stamp->shown % SECOND} : real;
}

static void show_as(const struct stat *status, struct timespec real, int64_t time) {
    struct stamp *stamp = stamp_of(status->st_dev, status->st_ino, real.tv_sec, real.tv_nsec);
    if (stamp)
        stamp->shown = time;
}

// Every change sets the change time, and the others equal it if the same change set them.
static void note_change(int folder, const char *path, int flags) {
    struct stat status = {0};
    if (is_modelled() && SYS(newfstatat, folder, path, &status, flags) == 0 &&
        (S_ISREG(status.st_mode) || S_ISDIR(status.st_mode)))
        show_as(&status, status.st_ctim, clock_wall_time());
}

void file_times_note_change(int fd) {
    if (fd > STDERR_FILENO)
        note_change(fd, "", AT_EMPTY_PATH);
}

static int as_libc_result(long status) {
    if (status < 0)
        errno = (int)-status;
    return status < 0 ? -1 : 0;
}

// By system call, since which of the many names libc has depends on its age.
static int status_at(int folder, const char *path, void *to, int flags) {
    struct stat *status = to;
    long result = path ? SYS(newfstatat, folder, path, status, flags) : SYS(fstat, folder, status);
    struct timespec *times[] = {&status->st_atim, &status->st_mtim, &status->st_ctim};
    for (size_t i = 0; result == 0 && is_modelled() && i < LENGTH_OF(times); i++)
        // NOLINTNEXTLINE(clang-analyzer-core.CallAndMessage): the kernel has filled it.
        *times[i] = shown(status->st_dev, status->st_ino, *times[i]);
    return as_libc_result(result);
}

// clang-format off
#define WRAP_STATUS(suffix)                                                                                   \
    EXPORT int stat##suffix(const char *path, struct stat##suffix *to) { return status_at(AT_FDCWD, path, to, 0); } \
    EXPORT int lstat##suffix(const char *path, struct stat##suffix *to) {                                     \
        return status_at(AT_FDCWD, path, to, AT_SYMLINK_NOFOLLOW);                                            \
    }                                                                                                         \
    EXPORT int fstat##suffix(int fd, struct stat##suffix *to) { return status_at(fd, NULL, to, 0); }          \
    EXPORT int fstatat##suffix(int folder, const char *path, struct stat##suffix *to, int flags) {            \
        return status_at(folder, path, to, flags);                                                            \
    }                                                                                                         \
    EXPORT int __xstat##suffix(int version, const char *path, struct stat##suffix *to) {                      \
        return (void)version, status_at(AT_FDCWD, path, to, 0);                                               \
    }                                                                                                         \
    EXPORT int __lxstat##suffix(int version, const char *path, struct stat##suffix *to) {                     \
        return (void)version, status_at(AT_FDCWD, path, to, AT_SYMLINK_NOFOLLOW);                             \
    }                                                                                                         \
    EXPORT int __fxstat##suffix(int version, int fd, struct stat##suffix *to) {                               \
        return (void)version, status_at(fd, NULL, to, 0);                                                     \
    }                                                                                                         \
    EXPORT int __fxstatat##suffix(int version, int folder, const char *path, struct stat##suffix *to, int flags) { \
        return (void)version, status_at(folder, path, to, flags);                                             \
    }
// clang-format on
WRAP_STATUS()
WRAP_STATUS(64)

EXPORT int statx(int folder, const char *path, int flags, unsigned mask, struct statx *status) {
    long result = SYS(statx, folder, path, flags, mask, status);
    struct statx_timestamp *times[] = {&status->stx_atime, &status->stx_btime, &status->stx_ctime,
                                       &status->stx_mtime};
    for (size_t i = 0; result == 0 && is_modelled() && i < LENGTH_OF(times); i++) {
        struct timespec time = shown(makedev(status->stx_dev_major, status->stx_dev_minor), status->stx_ino,
                                     (struct timespec){times[i]->tv_sec, times[i]->tv_nsec});
        times[i]->tv_sec = time.tv_sec;
        times[i]->tv_nsec = (uint32_t)time.tv_nsec;
    }
    return as_libc_result(result);
}

// A time that the target sets is already one of its own clock's, and is shown as it is.
static void note_set_times(int folder, const char *path, const struct timespec *times, int flags) {
    struct stat status = {0};
    if (!is_modelled() || SYS(newfstatat, folder, path, &status, flags) != 0)
        return;
    show_as(&status, status.st_ctim, clock_wall_time());
    for (int i = 0; times && i < 2; i++) {
        struct timespec real = i ? status.st_mtim : status.st_atim;
        if (times[i].tv_nsec != UTIME_NOW && times[i].tv_nsec != UTIME_OMIT &&
            real.tv_sec < INT64_MAX / SECOND)
            show_as(&status, real, real.tv_sec < 0 ? 0 : real.tv_sec * SECOND + real.tv_nsec);
    }
}

EXPORT int utimensat(int folder, const char *path, const struct timespec times[2], int flags) {
    int result = REAL(utimensat)(folder, path, times, flags);
    if (result == 0)
        note_set_times(folder, path, times, flags);
    return result;
}

EXPORT int futimens(int fd, const struct timespec times[2]) {
    int result = REAL(futimens)(fd, times);
    if (result == 0)
        note_set_times(fd, "", times, AT_EMPTY_PATH);
    return result;
}

EXPORT int mkdir(const char *path, mode_t mode) {
    int result = REAL(mkdir)(path, mode);
    if (result == 0)
        note_change(AT_FDCWD, path, 0);
    return result;
}

// A file that was only opened keeps the date that it had, or gets one if it is new.
static int after_open(int fd, int flags) {
    struct stat status;
    if (fd >= 0 && (flags & (O_TRUNC | O_EXCL)))
        file_times_note_change(fd);
    else if (fd >= 0 && (flags & O_CREAT) && is_modelled())
        status_at(fd, NULL, &status, 0);
    return fd;
}

#define WRAP_OPEN(name, parameters, ...)                                                                     \
    EXPORT int name parameters {                                                                             \
        va_list rest;                                                                                        \
        va_start(rest, flags);                                                                               \
        mode_t mode = (flags & O_CREAT) || (flags & O_TMPFILE) == O_TMPFILE ? va_arg(rest, mode_t) : 0;      \
        va_end(rest);                                                                                        \
        return syscall_fails(EMFILE, CALLER) ? -1 : after_open(REAL(name)(__VA_ARGS__, flags, mode), flags); \
    }
WRAP_OPEN(open, (const char *path, int flags, ...), path)
WRAP_OPEN(open64, (const char *path, int flags, ...), path)
WRAP_OPEN(openat, (int folder, const char *path, int flags, ...), folder, path)
WRAP_OPEN(openat64, (int folder, const char *path, int flags, ...), folder, path)

#endif
