// Strings, without libc. All of it is safe in a signal handler.
#pragma once

#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>

size_t text_length(const char *text);
bool text_has_prefix(const char *text, const char *prefix);
bool text_is(const char *text, const char *other);
const char *text_find(const char *text, const char *part);
void text_copy(char *to, size_t capacity, const char *from);
// Knows %s, %ld and %#lx.
__attribute__((format(printf, 3, 0))) void text_compose_list(char *to, size_t capacity, const char *format,
                                                             va_list arguments);
__attribute__((format(printf, 3, 4))) void text_compose(char *to, size_t capacity, const char *format, ...);
