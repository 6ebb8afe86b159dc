// The settings that a libFuzzer harness gives its own runs. A case that is made from one of its inputs has
// the same, so that the input means the same there.
#pragma once

#include "model/channel.h"

enum { HOSTED_EPOCH = 1700000000, HOSTED_STEP_LIMIT = 50000000 };
#define HOSTED_HASH_SEED "1"
#define HOSTED_FOCUS "third-party"

// A harness was written to be tortured, so every failure counts, except that it may abort for lack of memory.
#define HOSTED_NAMED_LEVERS (ALL_LEVERS & ~LEVER_BIT(LEVER_ALLOC))

// The levers that can work when many runs share a process.
static inline uint32_t hosted_levers(void) {
    return ALL_LEVERS & ~levers_with(LEVER_ENDS_INTERPRETER);
}

// The supervisor starts a harness as a driver with --serve=NUMBER. The harness may have been linked with
// another release of Jostle, and the number tells whether both mean the same by the channel.
static inline unsigned long hosted_channel_layout(void) {
    return sizeof(struct channel) * 31 + sizeof(struct result) * 7 + sizeof(struct settings) + KIND_COUNT;
}
