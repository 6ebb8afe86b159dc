// Preloaded by without_jostle.py, so that calls to libc's allocator can fail as they do when memory runs out.
#include <errno.h>
#include <stdbool.h>
#include <stddef.h>

void *__libc_malloc(size_t size);
void *__libc_calloc(size_t count, size_t size);
void *__libc_realloc(void *block, size_t size);
void fail_malloc(long first, long last);

static long calls, first_failing = -1, last_failing;

// Calls from `first` up to `last` fail, or all from `first` on if `last` is 0. A negative `first` ends that.
void fail_malloc(long first, long last) {
    calls = 0;
    first_failing = first;
    last_failing = last;
}

static bool fails(void) {
    long call = calls++;
    if (first_failing < 0 || call < first_failing || (last_failing && call >= last_failing))
        return false;
    errno = ENOMEM;
    return true;
}

void *malloc(size_t size) {
    return fails() ? NULL : __libc_malloc(size);
}

void *calloc(size_t count, size_t size) {
    return fails() ? NULL : __libc_calloc(count, size);
}

void *realloc(void *block, size_t size) {
    return size && fails() ? NULL : __libc_realloc(block, size);
}
