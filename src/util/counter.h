// Counts by 64-bit key. All zeros is an empty counter. Memory is bounded: once it is full, an unknown key
// counts as seen many times.
#pragma once

#include <stddef.h>
#include <stdint.h>

struct counter {
    struct counter_entry *entries;
    size_t count, capacity;
    uint64_t refused; // how often that happened; its owner reports it as LIMIT_COUNTED_KEYS
};

// Adds one, and returns the count from before.
uint32_t counter_add(struct counter *counter, uint64_t key);
uint32_t counter_get(const struct counter *counter, uint64_t key);
void counter_clear(struct counter *counter);
void counter_free(struct counter *counter);
