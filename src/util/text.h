// Strings. The caller frees every `char *` result.
#pragma once

#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdio.h>

__attribute__((format(printf, 1, 2), returns_nonnull)) char *text_format(const char *format, ...);
__attribute__((format(printf, 1, 0))) char *text_format_list(const char *format, va_list arguments);
// Appends to *text, which may be NULL.
__attribute__((format(printf, 2, 3))) void text_append(char **text, const char *format, ...);

// These three are false when `text` is NULL.
bool text_equals(const char *text, const char *other);
bool text_starts_with(const char *text, const char *prefix);
bool text_ends_with(const char *text, const char *suffix);

// A time above 0, which may end in s, m or h.
bool text_parse_seconds(const char *text, double *seconds);

// The bytes as valid UTF-8, with U+FFFD for each NUL or invalid byte.
char *text_valid_utf8(const char *bytes, size_t size);
// Decodes the character at *at, which is not the final NUL, and steps past it. An invalid byte is U+FFFD.
unsigned text_next_character(const char **at);
// The text as one word of a shell command.
char *text_shell_word(const char *text);
// Prints text that came from a target or a file. Control characters other than newline and tab are shown as
// escapes, so that they cannot drive the terminal.
void text_print_inert(FILE *out, const char *text);
