#include "util/memory.h"

#include <stdio.h>
#include <string.h>

static void *or_exit(void *memory) {
    if (!memory) {
        fputs("jostle: out of memory\n", stderr);
        exit(2);
    }
    return memory;
}

void *xalloc(size_t size) {
    return or_exit(calloc(1, size ? size : 1));
}

void *xrealloc(void *memory, size_t size) {
    return or_exit(realloc(memory, size ? size : 1));
}

char *xstrdup(const char *text) {
    return text ? or_exit(strdup(text)) : NULL;
}

void *vec_make_room(void *items, size_t count, size_t *capacity, size_t item_size) {
    if (items && count < *capacity)
        return items;
    *capacity = count < 4 ? 8 : count * 2;
    return xrealloc(items, *capacity * item_size);
}
