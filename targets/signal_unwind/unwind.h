// Walks a stack by its frame pointers. Code built without them keeps anything at all in that register, so
// each frame's address is probed before it is read.
//
// The bug: the probe asks whether the page is mapped, and a guard page is. With -DFIXED, it asks the kernel
// to read from the page.
#ifndef SPECIMEN_UNWIND_H
#define SPECIMEN_UNWIND_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct unwinder {
    int pipe[2]; // For the fixed probe.
};

// False, with errno set, if it fails.
bool unwinder_open(struct unwinder *unwinder);
void unwinder_close(struct unwinder *unwinder);

// Stores at most `limit` return addresses, innermost first, and returns how many. Async-signal-safe; any
// thread may call.
size_t unwind(const struct unwinder *unwinder, uintptr_t frame_pointer, uintptr_t *addresses, size_t limit);

#endif
