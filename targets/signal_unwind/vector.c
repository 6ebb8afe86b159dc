#include "vector.h"

#include <errno.h>
#include <stdint.h>
#include <sys/mman.h>

enum { PAGE_BYTES = 4096 };

double dot_kernel(const double *left, const double *right, size_t count);

static size_t usable_bytes(size_t count) {
    return (count * sizeof(double) + PAGE_BYTES - 1) / PAGE_BYTES * PAGE_BYTES;
}

bool vector_create(struct vector *vector, size_t count) {
    if (count > PTRDIFF_MAX / sizeof(double)) {
        errno = ENOMEM;
        return false;
    }
    size_t usable = usable_bytes(count);
    char *base = mmap(NULL, usable + PAGE_BYTES, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (base == MAP_FAILED)
        return false;
    if (mprotect(base, usable, PROT_READ | PROT_WRITE) != 0) {
        munmap(base, usable + PAGE_BYTES);
        return false;
    }
    *vector = (struct vector){(double *)(base + usable) - count, count};
    return true;
}

void vector_destroy(struct vector *vector) {
    size_t usable = usable_bytes(vector->count);
    munmap((char *)(vector->values + vector->count) - usable, usable + PAGE_BYTES);
}

double vector_dot(const struct vector *left, const struct vector *right) {
    return dot_kernel(left->values, right->values, left->count);
}
