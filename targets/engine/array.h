// Arrays of doubles whose arithmetic runs on the engine. An array is a handle on storage, which executors
// share, so an array may be freed while they, or pushed work, still use it.
//
// Any thread may call. Whatever returns a pointer or a bool returns NULL or false if memory is short. The
// arrays of one call have the same engine and length.
#ifndef SPECIMEN_ARRAY_H
#define SPECIMEN_ARRAY_H

#include "engine.h"

struct array;
struct executor;

struct array *array_create(struct engine *engine, size_t length, double fill);
void array_free(struct array *array);
size_t array_length(const struct array *array);
// Waits for the pushed writes, then copies out the values.
void array_read(const struct array *array, double *values);
// Pushes `target += source`.
bool array_add(struct array *target, const struct array *source, struct completion *completion);

// A long-lived operator for `output = input * weight`.
struct executor *executor_bind(const struct array *input, const struct array *weight, struct array *output);
bool executor_forward(struct executor *executor, struct completion *completion);
// Does not wait for its pushed runs.
void executor_free(struct executor *executor);

#endif
