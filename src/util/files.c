#include "util/files.h"

#include "util/memory.h"
#include "util/text.h"

#include <dirent.h>
#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

char *file_read(const char *path, size_t limit, size_t *size, struct error *error) {
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    size_t used = 0, capacity = 4096;
    char *bytes = xalloc(capacity);
    ssize_t got = -1;
    while (fd >= 0 && used <= limit && (got = read(fd, bytes + used, capacity - used - 1)) > 0) {
        used += (size_t)got;
        if (used + 1 == capacity)
            bytes = xrealloc(bytes, capacity *= 2);
    }
    if (got < 0)
        fail(error, "cannot read %s: %s", path, strerror(errno));
    else if (used > limit)
        fail(error, "%s is larger than the limit of %zu bytes", path, limit);
    if (fd >= 0)
        close(fd);
    if (got < 0 || used > limit) {
        free(bytes);
        return NULL;
    }
    bytes[used] = '\0';
    if (size)
        *size = used;
    return bytes;
}

static bool write_all(int fd, const char *bytes, size_t size) {
    while (size) {
        ssize_t written = write(fd, bytes, size);
        if (written < 0 && errno == EINTR)
            continue;
        if (written < 0)
            return false;
        bytes += written;
        size -= (size_t)written;
    }
    return true;
}

bool file_write(const char *path, const void *bytes, size_t size, struct error *error) {
    struct stat status;
    bool special = stat(path, &status) == 0 && !S_ISREG(status.st_mode); // Never rename over /dev/stdout.
    const char *name = path_name(path);
    char *partial =
        special ? xstrdup(path) : text_format("%.*s.%s.%d.part", (int)(name - path), path, name, getpid());
    int fd = open(partial, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
    bool done = fd >= 0 && write_all(fd, bytes, size);
    if (fd >= 0)
        done = close(fd) == 0 && done;
    done = done && (special || rename(partial, path) == 0);
    if (!done) {
        fail(error, "cannot write %s: %s", path, strerror(errno));
        if (!special)
            unlink(partial);
    }
    free(partial);
    return done;
}

bool file_is_binary(const char *path) {
    struct stat status;
    if (stat(path, &status) != 0 || !S_ISREG(status.st_mode)) // Reading would use up a pipe.
        return false;
    Elf32_Ehdr header; // Its first members are the same in 64 bits.
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    bool is_read = fd >= 0 && read(fd, &header, sizeof header) == sizeof header;
    if (fd >= 0)
        close(fd);
    return is_read && memcmp(header.e_ident, ELFMAG, SELFMAG) == 0 && header.e_type != ET_CORE;
}

bool folder_exists(const char *path) {
    struct stat status;
    return stat(path, &status) == 0 && S_ISDIR(status.st_mode);
}

bool folder_make(const char *path, struct error *error) {
    char *parents = xstrdup(path);
    for (char *slash = parents; *slash && (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        mkdir(parents, 0777);
        *slash = '/';
    }
    free(parents);
    int problem = mkdir(path, 0777) == 0 ? 0 : errno;
    if (!problem || folder_exists(path))
        return true;
    return fail(error, "cannot make the folder %s: %s", path,
                strerror(problem == EEXIST ? ENOTDIR : problem));
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *walk) {
    (void)status, (void)type, (void)walk;
    remove(path);
    return 0;
}

void path_remove(const char *path) {
    nftw(path, remove_entry, 16, FTW_DEPTH | FTW_PHYS | FTW_MOUNT);
}

const char *path_name(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

char *path_absolute(const char *path) {
    char folder[PATH_MAX];
    if (path[0] == '/' || !getcwd(folder, sizeof folder))
        return xstrdup(path);
    while (text_starts_with(path, "./"))
        path += 2;
    return text_format("%s/%s", strcmp(folder, "/") == 0 ? "" : folder, path);
}

static bool is_program(const char *path) {
    return access(path, X_OK) == 0 && !folder_exists(path);
}

char *path_of_program(const char *name) {
    if (strchr(name, '/'))
        return is_program(name) ? path_absolute(name) : NULL;
    for (const char *folders = getenv("PATH"); folders && *folders;) {
        size_t length = strcspn(folders, ":");
        char *candidate = text_format("%.*s/%s", length ? (int)length : 1, length ? folders : ".", name);
        char *found = is_program(candidate) ? path_absolute(candidate) : NULL;
        free(candidate);
        if (found)
            return found;
        folders += length + (folders[length] == ':');
    }
    return NULL;
}

char *path_installed(const char *relative) {
    char prefix[PATH_MAX] = "";
    if (readlink("/proc/self/exe", prefix, sizeof prefix - 1) < 0)
        return xstrdup(relative);
    for (int level = 0; level < 2; level++) { // PREFIX/bin/jostle
        char *slash = strrchr(prefix, '/');
        if (slash)
            *slash = '\0';
    }
    return text_format("%s/%s", prefix, relative);
}

// close_range() is newer than the glibc and the kernels that the wheel serves.
void files_close_on_exec(void) {
    DIR *folder = opendir("/proc/self/fd");
    if (!folder)
        return;
    for (const struct dirent *entry; (entry = readdir(folder));) {
        int descriptor = (int)strtol(entry->d_name, NULL, 10);
        if (descriptor > STDERR_FILENO)
            fcntl(descriptor, F_SETFD, FD_CLOEXEC);
    }
    closedir(folder);
}
