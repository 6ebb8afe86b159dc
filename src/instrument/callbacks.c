// Linked into code that is built with `jostle flags`. It passes the compiler's callbacks on to the runtime,
// and lets the same binary run without Jostle.

__attribute__((weak, visibility("default"))) void jostle_on_access(const void *address, const void *caller);

#define CALLBACK(name)                                                                             \
    __attribute__((weak, visibility("hidden"))) void __sanitizer_cov_##name(const void *address) { \
        if (jostle_on_access)                                                                      \
            jostle_on_access(address, __builtin_return_address(0));                                \
    }
#define BOTH(size) CALLBACK(load##size) CALLBACK(store##size)

BOTH(1)
BOTH(2)
BOTH(4)
BOTH(8)
BOTH(16)
