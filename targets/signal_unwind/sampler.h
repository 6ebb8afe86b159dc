// A CPU profiler that records the native stack on each SIGPROF. A process has one, as it has one such timer.
// Calls must not overlap.
#ifndef SPECIMEN_SAMPLER_H
#define SPECIMEN_SAMPLER_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { SAMPLER_MAX_DEPTH = 32, SAMPLER_MAX_SAMPLES = 256 };

struct sample {
    size_t depth;
    uintptr_t addresses[SAMPLER_MAX_DEPTH]; // The interrupted instruction, then return addresses.
};

// Installs the handler and starts the timer; an interval of 0 leaves sending SIGPROF to the caller.
// False, with errno set, if it fails: EBUSY if it is already running.
bool sampler_start(long interval_microseconds);
// Puts the former handler back. Does nothing if the sampler is not running.
void sampler_stop(void);
// The samples of the last profile, valid from sampler_stop() to the next start.
const struct sample *sampler_samples(size_t *count);

#endif
