// Allocation for the supervisor. Running out of memory ends the program with exit status 2.
#pragma once

#include <stddef.h>
#include <stdlib.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

// Zeroed memory that the caller frees.
__attribute__((returns_nonnull)) void *xalloc(size_t size);
__attribute__((returns_nonnull)) void *xrealloc(void *memory, size_t size);
// A copy that the caller frees. NULL stays NULL.
char *xstrdup(const char *text);

// A growable array. All zeros is an empty one; a push moves the items.
#define VEC(type)               \
    struct {                    \
        type *items;            \
        size_t count, capacity; \
    }
#define VEC_PUSH(vec, ...)                                                                             \
    ((vec)->items = vec_make_room((vec)->items, (vec)->count, &(vec)->capacity, sizeof *(vec)->items), \
     (void)((vec)->items[(vec)->count++] = (__VA_ARGS__)))
#define VEC_EACH(item, vec)                                                                                 \
    for (__typeof__((vec)->items + 0)(item) = (vec)->items; (item) && (item) < (vec)->items + (vec)->count; \
         (item)++)
#define VEC_FREE(vec) \
    (free((void *)(vec)->items), (vec)->items = NULL, (void)((vec)->count = (vec)->capacity = 0))

__attribute__((returns_nonnull)) void *vec_make_room(void *items, size_t count, size_t *capacity,
                                                     size_t item_size);
