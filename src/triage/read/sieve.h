// A quick test of whether a line may hold a phrase, so that a log's many dull lines are read only once. It is
// a Bloom filter of the line's three-byte runs, and ignores case.
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct sieve {
    uint64_t bits[64];
};

static inline unsigned sieve_slot(const char *at) {
    uint32_t run = (uint32_t)(uint8_t)at[0] << 16 | (uint32_t)(uint8_t)at[1] << 8 | (uint8_t)at[2];
    return (run | 0x202020) * 0x9E3779B1u >> 20;
}

static inline void sieve_fill(struct sieve *sieve, const char *line) {
    *sieve = (struct sieve){0};
    for (; line[0] && line[1] && line[2]; line++)
        sieve->bits[sieve_slot(line) / 64] |= UINT64_C(1) << sieve_slot(line) % 64;
}

static inline bool sieve_may_hold(const struct sieve *sieve, const char *phrase) {
    for (; phrase[0] && phrase[1] && phrase[2]; phrase++)
        if (!(sieve->bits[sieve_slot(phrase) / 64] >> sieve_slot(phrase) % 64 & 1))
            return false;
    return true;
}
