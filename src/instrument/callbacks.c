// Linked into code that is built with `jostle flags`. It passes the compiler's callbacks on to the runtime,
// and lets the same binary run without Jostle.
#include "instrument/callbacks.h"

__attribute__((weak, visibility("default"))) void jostle_on_access(const void *address, const void *caller);

#define CALLBACK(name)                                                           \
    __attribute__((weak, visibility("hidden"))) void name(const void *address) { \
        if (jostle_on_access)                                                    \
            jostle_on_access(address, __builtin_return_address(0));              \
    }
EACH_ACCESS_CALLBACK(CALLBACK)
