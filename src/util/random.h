// Seeded random numbers and hashing. Header only and free of libc, so the runtime uses it too.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct random {
    uint64_t state;
};

// SplitMix64's finalizer.
static inline uint64_t hash_word(uint64_t word) {
    word = (word ^ (word >> 30)) * 0xBF58476D1CE4E5B9u;
    word = (word ^ (word >> 27)) * 0x94D049BB133111EBu;
    return word ^ (word >> 31);
}

static inline uint64_t hash_pair(uint64_t first, uint64_t second) {
    return hash_word(first * 0x9E3779B97F4A7C15u + second + 1);
}

// FNV-1a.
static inline uint64_t hash_text(const char *text) {
    uint64_t hash = 0xCBF29CE484222325u;
    for (; *text; text++)
        hash = (hash ^ (unsigned char)*text) * 0x100000001B3u;
    return hash;
}

static inline uint64_t random_next(struct random *random) {
    return hash_word(random->state += 0x9E3779B97F4A7C15u);
}

// From 0 to bound - 1; 0 when the bound is 0.
static inline uint64_t random_below(struct random *random, uint64_t bound) {
    return bound ? random_next(random) % bound : 0;
}

static inline bool random_one_in(struct random *random, uint64_t odds) {
    return random_below(random, odds) == 0;
}

// From 0 up to, but not including, 1.
static inline double random_fraction(struct random *random) {
    return (double)(random_next(random) >> 11) / (double)(UINT64_C(1) << 53);
}
