#include "search/tally.h"

#include "util/memory.h"
#include "util/random.h"

#include <string.h>

enum { MOST_KEYS = 1 << 20, MANY = 1000 };

struct tally_entry {
    uint64_t key : 48, count : 16; // The key is hashed, and a count of 0 marks a free entry.
};

static uint64_t shortened(uint64_t key) {
    return hash_word(key) >> 16;
}

static struct tally_entry *entry_for(const struct tally *tally, uint64_t key) {
    size_t at = key & (tally->capacity - 1);
    while (tally->entries[at].count && tally->entries[at].key != key)
        at = (at + 1) & (tally->capacity - 1);
    return &tally->entries[at];
}

static void grow(struct tally *tally) {
    struct tally old = *tally;
    tally->capacity = old.capacity ? 2 * old.capacity : 1024;
    tally->entries = xalloc(tally->capacity * sizeof *tally->entries);
    for (size_t i = 0; i < old.capacity; i++)
        if (old.entries[i].count)
            *entry_for(tally, old.entries[i].key) = old.entries[i];
    free(old.entries);
}

uint32_t tally_add(struct tally *tally, uint64_t key) {
    if (2 * tally->count >= tally->capacity && tally->count < MOST_KEYS)
        grow(tally);
    struct tally_entry *entry = entry_for(tally, shortened(key));
    uint32_t before = entry->count;
    if (!before && tally->count == MOST_KEYS)
        return MANY;
    tally->count += !before;
    *entry = (struct tally_entry){shortened(key), before + (before < UINT16_MAX)};
    return before;
}

uint32_t tally_get(const struct tally *tally, uint64_t key) {
    return tally->capacity ? entry_for(tally, shortened(key))->count : 0;
}

void tally_clear(struct tally *tally) {
    if (tally->count)
        memset(tally->entries, 0, tally->capacity * sizeof *tally->entries);
    tally->count = 0;
}

void tally_free(struct tally *tally) {
    free(tally->entries);
    *tally = (struct tally){0};
}
