#include "runtime/base/text.h"

#include "runtime/base/base.h"

size_t text_length(const char *text) {
    size_t length = 0;
    while (text[length])
        length++;
    return length;
}

bool text_has_prefix(const char *text, const char *prefix) {
    while (*prefix && *text == *prefix)
        text++, prefix++;
    return !*prefix;
}

bool text_is(const char *text, const char *other) {
    return text_has_prefix(text, other) && !text[text_length(other)];
}

const char *text_find(const char *text, const char *part) {
    for (; *text; text++)
        if (text_has_prefix(text, part))
            return text;
    return NULL;
}

void text_copy(char *to, size_t capacity, const char *from) {
    for (; capacity > 1 && *from; capacity--)
        *to++ = *from++;
    *to = '\0';
}

// Writes backwards from `end`, and returns the start.
static char *spell(char *end, unsigned long value, unsigned base) {
    *--end = '\0';
    do
        *--end = "0123456789abcdef"[value % base];
    while (value /= base);
    return end;
}

void text_compose_list(char *to, size_t capacity, const char *format, va_list arguments) {
    char *end = to + capacity;
    *to = '\0';
    while (*format) {
        char digits[24], letter[2] = {*format}, *piece = letter;
        if (text_has_prefix(format, "%s")) {
            piece = va_arg(arguments, char *);
            format += 2;
        } else if (text_has_prefix(format, "%ld")) {
            long value = va_arg(arguments, long);
            piece =
                spell(digits + sizeof digits, value < 0 ? -(unsigned long)value : (unsigned long)value, 10);
            if (value < 0)
                *--piece = '-';
            format += 3;
        } else if (text_has_prefix(format, "%#lx")) {
            piece = spell(digits + sizeof digits, va_arg(arguments, unsigned long), 16);
            *--piece = 'x';
            *--piece = '0';
            format += 4;
        } else {
            format++;
        }
        text_copy(to, (size_t)(end - to), piece);
        to += text_length(to);
    }
}

void text_compose(char *to, size_t capacity, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    text_compose_list(to, capacity, format, arguments);
    va_end(arguments);
}
