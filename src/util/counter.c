#include "util/counter.h"

#include "util/memory.h"
#include "util/random.h"

#include <string.h>

enum { MOST_KEYS = 1 << 20, MANY = 1000 };

struct counter_entry {
    uint64_t key : 48, count : 16; // The key is hashed, and a count of 0 marks a free entry.
};

static uint64_t shortened(uint64_t key) {
    return hash_word(key) >> 16;
}

static struct counter_entry *entry_for(const struct counter *counter, uint64_t key) {
    size_t at = key & (counter->capacity - 1);
    while (counter->entries[at].count && counter->entries[at].key != key)
        at = (at + 1) & (counter->capacity - 1);
    return &counter->entries[at];
}

static void grow(struct counter *counter) {
    struct counter old = *counter;
    counter->capacity = old.capacity ? 2 * old.capacity : 1024;
    counter->entries = xalloc(counter->capacity * sizeof *counter->entries);
    for (size_t i = 0; i < old.capacity; i++)
        if (old.entries[i].count)
            *entry_for(counter, old.entries[i].key) = old.entries[i];
    free(old.entries);
}

uint32_t counter_add(struct counter *counter, uint64_t key) {
    if (2 * counter->count >= counter->capacity && counter->count < MOST_KEYS)
        grow(counter);
    struct counter_entry *entry = entry_for(counter, shortened(key));
    uint32_t before = entry->count;
    if (!before && counter->count == MOST_KEYS) {
        counter->refused++;
        return MANY;
    }
    counter->count += !before;
    *entry = (struct counter_entry){shortened(key), before + (before < UINT16_MAX)};
    return before;
}

uint32_t counter_get(const struct counter *counter, uint64_t key) {
    return counter->capacity ? entry_for(counter, shortened(key))->count : 0;
}

void counter_clear(struct counter *counter) {
    if (counter->count)
        memset(counter->entries, 0, counter->capacity * sizeof *counter->entries);
    counter->count = 0;
}

void counter_free(struct counter *counter) {
    free(counter->entries);
    *counter = (struct counter){0};
}
