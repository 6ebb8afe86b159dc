// Small steps for reading a line. A `skip_` function returns where it stopped; a `take_` function moves *at
// only when it succeeds.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

static inline bool is_digit(char c) {
    return c >= '0' && c <= '9';
}

static inline bool is_lower(char c) {
    return c >= 'a' && c <= 'z';
}

static inline bool is_upper(char c) {
    return c >= 'A' && c <= 'Z';
}

static inline bool is_hex(char c) {
    return is_digit(c) || (c >= 'a' && c <= 'f') || (c >= 'A' && c <= 'F');
}

static inline bool is_word(char c) {
    return is_lower(c) || is_upper(c) || is_digit(c) || c == '_';
}

const char *skip_spaces(const char *at);
const char *skip_word(const char *at);
// From an opening bracket to just past its partner, or NULL when it has none.
const char *skip_brackets(const char *at);

bool take_text(const char **at, const char *text);
// A decimal number; one too large for an int reads as INT_MAX.
bool take_number(const char **at, int *number);
// 0x and its digits.
bool take_address(const char **at, uint64_t *address);

// What follows the first `marker` in `text`, or NULL.
const char *text_after(const char *text, const char *marker);
// A copy without spaces at either end, or NULL when nothing is left. The caller frees it.
char *text_between(const char *start, const char *end);
// Whether the name, which may be NULL, is in a list such as "exact prefix* *suffix *part*".
bool name_in(const char *name, const char *list);
// The same, with the name in lower case.
bool lower_name_in(const char *name, const char *list);
