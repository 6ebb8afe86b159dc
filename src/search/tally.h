// Counts by 64-bit key. All zeros is an empty tally. Memory is bounded: once it is full, an unknown key
// counts as seen many times.
#pragma once

#include <stddef.h>
#include <stdint.h>

struct tally {
    struct tally_entry *entries;
    size_t count, capacity;
};

// Adds one, and returns the count from before.
uint32_t tally_add(struct tally *tally, uint64_t key);
uint32_t tally_get(const struct tally *tally, uint64_t key);
void tally_clear(struct tally *tally);
void tally_free(struct tally *tally);
