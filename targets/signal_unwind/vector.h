// The numeric code that gets profiled. It is correct. Each vector ends at a guard page, so that an overrun
// faults at once.
#ifndef SPECIMEN_VECTOR_H
#define SPECIMEN_VECTOR_H

#include <stdbool.h>
#include <stddef.h>

struct vector {
    double *values;
    size_t count;
};

// Zeros. False, with errno set, if it fails.
bool vector_create(struct vector *vector, size_t count);
void vector_destroy(struct vector *vector);
// The vectors have the same length.
double vector_dot(const struct vector *left, const struct vector *right);

#endif
