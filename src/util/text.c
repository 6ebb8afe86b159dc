#include "util/text.h"

#include "util/memory.h"

#include <glib.h>
#include <math.h>
#include <stdarg.h>
#include <string.h>

enum { REPLACEMENT_CHARACTER = 0xFFFD };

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

char *text_format_list(const char *format, va_list arguments) {
    return append_list(NULL, format, arguments);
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

char *text_valid_utf8(const char *bytes, size_t size) {
    return g_utf8_make_valid(bytes, (gssize)size); // GLib allocates with malloc.
}

unsigned text_next_character(const char **at) {
    gunichar code = g_utf8_get_char_validated(*at, -1);
    bool is_valid = g_unichar_validate(code);
    *at = is_valid ? g_utf8_next_char(*at) : *at + 1;
    return is_valid ? code : REPLACEMENT_CHARACTER;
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
    for (const char *at = text, *start; *(start = at);) {
        unsigned code = text_next_character(&at);
        bool is_control = (code < 0x20 && code != '\n' && code != '\t') || (code >= 0x7F && code < 0xA0);
        if (is_control || (code == REPLACEMENT_CHARACTER && at == start + 1))
            while (start < at)
                fprintf(out, "\\x%02x", (unsigned char)*start++);
        else
            fwrite(start, 1, (size_t)(at - start), out);
    }
}

bool text_parse_seconds(const char *text, double *seconds) {
    char *unit;
    *seconds = strtod(text, &unit);
    *seconds *= *unit == 'h' ? 3600 : *unit == 'm' ? 60 : 1;
    return unit != text && (!*unit || (strchr("smh", *unit) && !unit[1])) && isfinite(*seconds) &&
           *seconds > 0;
}
