#define RUNTIME_DEFINES_BUILTINS
#include "runtime/base/base.h"

#include <dlfcn.h>
#include <linux/futex.h>
#include <sys/mman.h>
#include <sys/uio.h>
#include <time.h>

static struct result scratch_result;
struct runtime runtime = {.result = &scratch_result};

typedef uint64_t loose_word __attribute__((aligned(1), may_alias));

void *copy_bytes(void *to, const void *from, size_t size) {
    size_t at = 0;
    for (; at + 8 <= size; at += 8)
        *(loose_word *)((char *)to + at) = *(const loose_word *)((const char *)from + at);
    for (; at < size; at++)
        ((char *)to)[at] = ((const char *)from)[at];
    return to;
}

void *fill_bytes(void *to, int byte, size_t size) {
    size_t at = 0;
    for (; at + 8 <= size; at += 8)
        *(loose_word *)((char *)to + at) = UINT64_C(0x0101010101010101) * (uint8_t)byte;
    for (; at < size; at++)
        ((char *)to)[at] = (char)byte;
    return to;
}

void *reserve_pages(size_t size) {
    long address =
        SYS(mmap, 0, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1);
    return address < 0 ? NULL : (void *)address;
}

bool read_safely(void *to, uintptr_t from, size_t size) {
    struct iovec local = {to, size}, remote = {(void *)from, size};
    long got = SYS(process_vm_readv, SYS(gettid), &local, 1, &remote, 1);
    if (got >= 0 || got == -EFAULT)
        return got == (long)size;
    int ends[2] = {-1, -1}; // A sandbox refused the call. A pipe checks the address too.
    if (SYS(pipe2, ends, 0) < 0)
        return false;
    got = SYS(write, ends[1], from, size) == (long)size ? SYS(read, ends[0], to, size) : -1;
    SYS(close, ends[0]);
    SYS(close, ends[1]);
    return got == (long)size;
}

int64_t real_nanoseconds(int clock) {
    struct timespec now = {0};
    SYS(clock_gettime, clock, &now);
    return now.tv_sec * SECOND + now.tv_nsec;
}

void real_nap(int64_t nanoseconds) {
    struct timespec span = {nanoseconds / SECOND, nanoseconds % SECOND};
    SYS(nanosleep, &span);
}

bool futex_sleep(atomic_int *word, int while_equal, int64_t timeout) {
    struct timespec span = {timeout / SECOND, timeout % SECOND};
    return SYS(futex, word, FUTEX_WAIT_PRIVATE, while_equal, timeout == NEVER ? NULL : &span) != -ETIMEDOUT;
}

void futex_rouse(atomic_int *word) {
    SYS(futex, word, FUTEX_WAKE_PRIVATE, 1);
}

void runtime_give_up(const char *problem) {
    if (runtime.channel)
        text_copy(runtime.channel->abilities.problem, sizeof runtime.channel->abilities.problem, problem);
    RUN_HOOKS(on_giving_up, problem);
    for (;;)
        SYS(exit_group, 2);
}

void runtime_assertion_failed(const char *function, const char *condition) {
    char problem[256];
    text_compose(problem, sizeof problem,
                 "internal error in Jostle, not in the target: `%s` is false in %s(). Please report it",
                 condition, function);
    if (runtime.channel)
        runtime.channel->abilities.is_broken = true;
    runtime_give_up(problem);
}

void *find_real(const char *name) {
    void *found = NULL;
#ifdef RUNTIME_IS_LINKED
    char interceptor[64];
    text_compose(interceptor, sizeof interceptor, "__interceptor_%s", name);
    if (!(found = dlsym(RTLD_DEFAULT, interceptor)))
        dlerror(); // The target must not see our failed look-up.
#endif
    // Without a version, some glibc releases give the condition variables of 2002.
    if (!found && text_has_prefix(name, "pthread_cond_") && !text_is(name, "pthread_cond_clockwait"))
        found = dlvsym(RTLD_NEXT, name, "GLIBC_2.3.2");
    return found ? found : dlsym(RTLD_NEXT, name);
}

static void find_all_real(void) {
    EACH_REGISTERED (real, real_functions)
        if (!(*real)->found)
            (*real)->found = find_real((*real)->name);
    dlerror();
}
REGISTER(on_start, find_all_real);
