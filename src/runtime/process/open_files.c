#include "runtime/process/open_files.h"

#include "runtime/base/base.h"
#include "runtime/base/proc.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

enum { KNOWN_DESCRIPTORS = 1024 };

static struct {
    uint64_t inherited[KNOWN_DESCRIPTORS]; // what each of the driver's descriptors leads to, or 0
    size_t count, unrewound_count;
    struct {
        int fd;
        long offset;
    } offsets[MAX_REWOUND_FILES];
} files;

// A copy would keep the lock for as long as it lived.
static bool is_locked(int fd) {
    char path[64], text[512] = "";
    text_compose(path, sizeof path, "/proc/self/fdinfo/%ld", (long)fd);
    proc_read(path, text, sizeof text);
    return text_find(text, "lock:");
}

static bool can_be_shared(int fd, const struct stat *status) {
    if (S_ISCHR(status->st_mode) || S_ISDIR(status->st_mode))
        return !is_locked(fd);
    return S_ISREG(status->st_mode) && (SYS(fcntl, fd, F_GETFL) & O_ACCMODE) != O_RDWR && !is_locked(fd);
}

static bool is_inherited(uint64_t identity) {
    for (size_t fd = 0; fd < KNOWN_DESCRIPTORS; fd++) // The run may have duplicated it.
        if (files.inherited[fd] == identity)
            return true;
    return false;
}

static bool note(int fd, bool is_driver) {
    struct stat status = {0};
    SYS(fstat, fd, &status);
    uint64_t identity = hash_pair(status.st_dev, status.st_ino);
    if (is_driver && fd < KNOWN_DESCRIPTORS)
        files.inherited[fd] = identity;
    long offset = fd > STDERR_FILENO ? SYS(lseek, fd, 0, SEEK_CUR) : -1;
    if (offset >= 0 && files.count == MAX_REWOUND_FILES) {
        files.unrewound_count++;
    } else if (offset >= 0) {
        files.offsets[files.count].fd = fd;
        files.offsets[files.count++].offset = offset;
    }
    // Every eventfd and epoll set has the same inode, so only its number tells one from another.
    bool is_old = status.st_mode & S_IFMT ? is_inherited(identity)
                                          : fd < KNOWN_DESCRIPTORS && files.inherited[fd] == identity;
    return is_driver || is_old || can_be_shared(fd, &status);
}

bool open_files_note(bool is_driver) {
    _Alignas(struct dirent64) char entries[2048] = {0};
    long folder = SYS(openat, AT_FDCWD, "/proc/self/fd", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    bool can_share = folder >= 0;
    files.count = files.unrewound_count = 0;
    for (long size; (size = SYS(getdents64, folder, entries, sizeof entries)) > 0;)
        for (long at = 0; at < size; at += ((struct dirent64 *)(entries + at))->d_reclen) {
            const char *name = ((struct dirent64 *)(entries + at))->d_name;
            if (*name != '.' && (long)proc_first_number(name) != folder)
                can_share &= note((int)proc_first_number(name), is_driver);
        }
    SYS(close, folder);
    return can_share && !files.unrewound_count;
}

void open_files_rewind(void) {
    for (size_t i = 0; i < files.count; i++)
        SYS(lseek, files.offsets[i].fd, files.offsets[i].offset, SEEK_SET);
    count_loss(LIMIT_REWOUND_FILES, files.unrewound_count);
}
