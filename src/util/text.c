#include "util/text.h"

#include "util/memory.h"

#include <math.h>
#include <stdarg.h>
#include <string.h>

__attribute__((format(printf, 2, 0))) static char *append_list(char *text, const char *format,
                                                               va_list arguments) {
    va_list again;
    va_copy(again, arguments);
    int measured = vsnprintf(NULL, 0, format, again);
    va_end(again);
    size_t used = text ? strlen(text) : 0, added = measured < 0 ? 0 : (size_t)measured;
    text = xrealloc(text, used + added + 1);
    text[used] = '\0';
    vsnprintf(text + used, added + 1, format, arguments);
    return text;
}

char *text_format(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    char *text = append_list(NULL, format, arguments);
    va_end(arguments);
    return text;
}

void text_append(char **text, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    *text = append_list(*text, format, arguments);
    va_end(arguments);
}

bool text_equals(const char *text, const char *other) {
    return text && other && strcmp(text, other) == 0;
}

bool text_starts_with(const char *text, const char *prefix) {
    return text && strncmp(text, prefix, strlen(prefix)) == 0;
}

bool text_ends_with(const char *text, const char *suffix) {
    return text && strlen(text) >= strlen(suffix) &&
           strcmp(text + strlen(text) - strlen(suffix), suffix) == 0;
}

// The length of the well-formed character at `at`, or 0.
static size_t character_length(const unsigned char *at, size_t left) {
    if (at[0] < 0x80)
        return at[0] ? 1 : 0;
    size_t length = at[0] >= 0xF0 ? 4 : at[0] >= 0xE0 ? 3 : 2;
    if (at[0] < 0xC2 || at[0] > 0xF4 || length > left)
        return 0;
    unsigned code = at[0] & (0x7Fu >> length);
    for (size_t i = 1; i < length; i++) {
        if ((at[i] & 0xC0) != 0x80)
            return 0;
        code = code << 6 | (at[i] & 0x3Fu);
    }
    static const unsigned smallest[] = {0, 0, 0x80, 0x800, 0x10000};
    bool surrogate = code >= 0xD800 && code <= 0xDFFF;
    return code < smallest[length] || code > 0x10FFFF || surrogate ? 0 : length;
}

char *text_valid_utf8(const char *bytes, size_t size) {
    char *valid = xalloc(size * 3 + 1), *end = valid;
    for (size_t at = 0; at < size;) {
        size_t length = character_length((const unsigned char *)bytes + at, size - at);
        end = length ? mempcpy(end, bytes + at, length) : stpcpy(end, "\xEF\xBF\xBD");
        at += length ? length : 1;
    }
    return valid;
}

unsigned text_next_character(const char **at) {
    const unsigned char *bytes = (const unsigned char *)*at;
    size_t length = character_length(bytes, strnlen(*at, 4));
    unsigned code = length == 1 ? bytes[0] : bytes[0] & (0x7Fu >> length);
    for (size_t i = 1; i < length; i++)
        code = code << 6 | (bytes[i] & 0x3Fu);
    *at += length ? length : 1;
    return length ? code : 0xFFFD;
}

char *text_shell_word(const char *text) {
    static const char plain[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+=/.,:@%";
    if (*text && !text[strspn(text, plain)])
        return xstrdup(text);
    char *word = xalloc(strlen(text) * 4 + 3), *end = word;
    *end++ = '\'';
    for (; *text; text++)
        end = *text == '\'' ? stpcpy(end, "'\\''") : mempcpy(end, text, 1);
    *end = '\'';
    return word;
}

void text_print_inert(FILE *out, const char *text) {
    const unsigned char *at = (const unsigned char *)text, *end = at + strlen(text);
    while (at < end) {
        size_t length = character_length(at, (size_t)(end - at));
        bool control = (at[0] < 0x20 && at[0] != '\n' && at[0] != '\t') || at[0] == 0x7F ||
                       (length == 2 && at[0] == 0xC2 && at[1] < 0xA0);
        if (!length || control)
            fprintf(out, "\\x%02x", *at++);
        else
            at += fwrite(at, 1, length, out) == length ? length : (size_t)(end - at);
    }
}

bool text_parse_seconds(const char *text, double *seconds) {
    char *unit;
    *seconds = strtod(text, &unit);
    *seconds *= *unit == 'h' ? 3600 : *unit == 'm' ? 60 : 1;
    return unit != text && (!*unit || (strchr("smh", *unit) && !unit[1])) && isfinite(*seconds) &&
           *seconds > 0;
}
