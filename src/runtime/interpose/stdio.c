// Calls that a signal handler must not make, besides the allocator's.
#include "runtime/oracles/signal_safety.h"

#include <stdio.h>
#include <time.h>

#define WRAP_UNSAFE(type, name, parameters, arguments)  \
    EXPORT type name parameters {                       \
        signal_safety_check(scheduled_thread(), #name); \
        return REAL(name) arguments;                    \
    }
// clang-format off
WRAP_UNSAFE(int, puts, (const char *text), (text))
WRAP_UNSAFE(int, fputs, (const char *text, FILE *stream), (text, stream))
WRAP_UNSAFE(int, fflush, (FILE *stream), (stream))
WRAP_UNSAFE(size_t, fwrite, (const void *from, size_t size, size_t count, FILE *stream), (from, size, count, stream))
WRAP_UNSAFE(int, vfprintf, (FILE *stream, const char *format, va_list arguments), (stream, format, arguments))
WRAP_UNSAFE(struct tm *, localtime, (const time_t *time), (time))
WRAP_UNSAFE(struct tm *, localtime_r, (const time_t *time, struct tm *parts), (time, parts))
// clang-format on

// The forms that _FORTIFY_SOURCE calls are reported by their plain names.
EXPORT int __vfprintf_chk(FILE *stream, int level, const char *format, va_list arguments) {
    signal_safety_check(scheduled_thread(), "vfprintf");
    return REAL(__vfprintf_chk)(stream, level, format, arguments);
}

#define WRAP_PRINTF(name, shown, parameters, call)      \
    EXPORT int name parameters {                        \
        signal_safety_check(scheduled_thread(), shown); \
        va_list arguments;                              \
        va_start(arguments, format);                    \
        int printed = call;                             \
        va_end(arguments);                              \
        return printed;                                 \
    }
// clang-format off
WRAP_PRINTF(printf, "printf", (const char *format, ...), REAL(vfprintf)(stdout, format, arguments))
WRAP_PRINTF(fprintf, "fprintf", (FILE *stream, const char *format, ...), REAL(vfprintf)(stream, format, arguments))
WRAP_PRINTF(__printf_chk, "printf", (int level, const char *format, ...),
            REAL(__vfprintf_chk)(stdout, level, format, arguments))
WRAP_PRINTF(__fprintf_chk, "fprintf", (FILE *stream, int level, const char *format, ...),
            REAL(__vfprintf_chk)(stream, level, format, arguments))
// clang-format on
