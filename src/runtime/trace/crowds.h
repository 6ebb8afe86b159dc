// How many threads reach each place. Among many threads, a race is most likely where only a few of them go.
// In Python they all run the same instructions, so the Python code counts too.
#pragma once

#include "runtime/trace/access.h"

bool crowds_start(void);
// Notes that the thread is at the Python code with this hash, and returns a number for that place.
uint16_t crowd_join(const struct thread *self, uint64_t code);
// From 1 to LARGEST_CROWD, as far as the trace has come.
unsigned crowd_size(uint32_t instruction, uint16_t place);
// Whether so many threads come here that one more says nothing new.
bool crowd_is_large(const struct access *access);
// Whether the threads have spent next to no time at the place.
bool crowd_place_is_new(uint16_t place);
