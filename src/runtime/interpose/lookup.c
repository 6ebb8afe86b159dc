// jemalloc and others ask the loader for "the next pthread_create", which is past our wrapper. Their threads
// would then run unscheduled, and no run could be forked after them.
#ifndef RUNTIME_IS_LINKED

#include "runtime/base/modules.h"
#include "runtime/sched/sched.h"

#include <dlfcn.h>

// The loader tells what is next from the return address, so the real function must be reached by a jump.
#if __has_attribute(musttail)
#define JUMP __attribute__((musttail))
#else
#define JUMP // The runtime is always built with optimization, which does the same.
#endif

typedef void *lookup_function(void *restrict handle, const char *restrict name);

__attribute__((noinline)) static lookup_function *real_dlsym(void) {
    static const char *const versions[] = {"GLIBC_2.2.5", "GLIBC_2.17"}; // the first of x86-64 and of AArch64
    static lookup_function *found;
    for (size_t i = 0; !found && i < LENGTH_OF(versions); i++)
        found = (lookup_function *)dlvsym(RTLD_NEXT, "dlsym", versions[i]);
    return found;
}

// If another wrapper lies between us and libc, it may be the one that asks, and must not be led back to us.
__attribute__((noinline)) static bool would_bypass_us(const char *name, uintptr_t caller) {
    return scheduled_thread() && text_is(name, "pthread_create") && !is_runtime_code(caller) &&
           is_libc_code((uintptr_t)REAL(pthread_create));
}

EXPORT void *dlsym(void *restrict handle, const char *restrict name) {
    if (handle == RTLD_NEXT && would_bypass_us(name, CALLER))
        return (void *)pthread_create;
    JUMP return real_dlsym()(handle, name);
}

#endif
