// The `syscall` lever: a system call does one of the rarer things that its manual page allows. The wrappers
// ask here before they make the call. With the lever off these count no step, and let every call through.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// Whether the lever can act on the calling thread at all.
bool syscall_may_strike(void);
// True, with errno set to `error`, if the call is to fail.
bool syscall_fails(int error, uintptr_t caller);
// False, with errno set, if the write is to fail. It may lower *size instead, and then writes that much.
bool syscall_may_write(int fd, size_t *size, uintptr_t caller);
// How much of `size` the read is to ask for.
size_t syscall_read_size(int fd, size_t size, uintptr_t caller);
// Whether a wait on a condition variable is to end for no reason.
bool syscall_wakes_spuriously(uintptr_t caller);
