// Calls that are wrapped only so that the `syscall` lever can leave them short of space, descriptors, memory
// or processes. In a driver or a harness they belong to the sanitizer.
#ifndef RUNTIME_IS_LINKED

#include "runtime/base/base.h"
#include "runtime/levers/syscall.h"

#include <dirent.h>
#include <fcntl.h>
#include <linux/mman.h> // An old glibc lacks MREMAP_DONTUNMAP.
#include <spawn.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <unistd.h>

#define WRAP_FAILING(type, name, error, failure, parameters, arguments)         \
    EXPORT type name parameters {                                               \
        return syscall_fails(error, CALLER) ? (failure) : REAL(name) arguments; \
    }
#define WRAP_WRITING(name, parameters, arguments)                                \
    EXPORT ssize_t name parameters {                                             \
        return syscall_may_write(fd, &size, CALLER) ? REAL(name) arguments : -1; \
    }
#define SPAWN_PARAMETERS                                                                                     \
    (pid_t * pid, const char *path, const posix_spawn_file_actions_t *actions, const posix_spawnattr_t *how, \
     char *const argv[], char *const envp[])
// clang-format off
WRAP_FAILING(int, dup, EMFILE, -1, (int fd), (fd))
WRAP_FAILING(DIR *, opendir, EMFILE, NULL, (const char *path), (path))
WRAP_FAILING(FILE *, fopen, EMFILE, NULL, (const char *path, const char *mode), (path, mode))
WRAP_FAILING(FILE *, fopen64, EMFILE, NULL, (const char *path, const char *mode), (path, mode))
WRAP_FAILING(int, fsync, ENOSPC, -1, (int fd), (fd))
WRAP_FAILING(int, fdatasync, ENOSPC, -1, (int fd), (fd))
WRAP_FAILING(int, posix_fallocate, ENOSPC, ENOSPC, (int fd, off_t at, off_t size), (fd, at, size))
WRAP_FAILING(int, posix_fallocate64, ENOSPC, ENOSPC, (int fd, off_t at, off_t size), (fd, at, size))
WRAP_FAILING(int, posix_spawn, EAGAIN, EAGAIN, SPAWN_PARAMETERS, (pid, path, actions, how, argv, envp))
WRAP_FAILING(int, posix_spawnp, EAGAIN, EAGAIN, SPAWN_PARAMETERS, (pid, path, actions, how, argv, envp))
WRAP_WRITING(pwrite, (int fd, const void *from, size_t size, off_t at), (fd, from, size, at))
WRAP_WRITING(pwrite64, (int fd, const void *from, size_t size, off_t at), (fd, from, size, at))
WRAP_WRITING(sendfile, (int fd, int from, off_t *at, size_t size), (fd, from, at, size))
WRAP_WRITING(sendfile64, (int fd, int from, off_t *at, size_t size), (fd, from, at, size))
// clang-format on

// By the system call, since an allocator may come here before any function can be looked up.
EXPORT void *mremap(void *start, size_t old_size, size_t size, int flags, ...) {
    va_list rest;
    va_start(rest, flags);
    void *place = flags & (MREMAP_FIXED | MREMAP_DONTUNMAP) ? va_arg(rest, void *) : NULL;
    va_end(rest);
    if (size > old_size && syscall_fails(ENOMEM, CALLER))
        return MAP_FAILED;
    long result = SYS(mremap, start, old_size, size, flags, place);
    errno = result < 0 ? (int)-result : errno;
    return result < 0 ? MAP_FAILED : (void *)result;
}

#endif
