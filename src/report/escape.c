#include "report/escape.h"

#include "util/memory.h"
#include "util/text.h"

#include <assert.h>
#include <stdarg.h>
#include <string.h>

static bool continues_character(char byte) {
    return (byte & 0xC0) == 0x80;
}

static bool is_unprintable(unsigned code) {
    bool control = code < 0x20 || (code >= 0x7F && code < 0xA0);
    bool moves_text = (code >= 0x2028 && code <= 0x202E) || (code >= 0x2066 && code <= 0x2069);
    return control || moves_text || code == 0xFFFE || code == 0xFFFF;
}

static char *escape(const char *text, bool one_line) {
    char *valid = text_valid_utf8(text, strlen(text));
    char *escaped = xalloc(strlen(valid) * 4 + 1), *end = escaped;
    for (const char *at = valid; *at;) {
        const char *start = at;
        unsigned code = text_next_character(&at);
        if (!one_line && code == '\r' && *at == '\n')
            continue;
        if (!is_unprintable(code) || (!one_line && (code == '\n' || code == '\t')))
            end = mempcpy(end, start, (size_t)(at - start));
        else if (code == '\n' || code == '\t')
            end = stpcpy(end, code == '\n' ? "\\n" : "\\t");
        else
            end += sprintf(end, code < 0x100 ? "\\x%02x" : "\\u%04x", code);
    }
    free(valid);
    return escaped;
}

char *escape_block(const char *text) {
    return escape(text, false);
}

char *escape_line(const char *text) {
    return escape(text, true);
}

size_t character_count(const char *text) {
    size_t count = 0;
    for (; *text; text++)
        count += !continues_character(*text);
    return count;
}

char *shorten(char *text, size_t limit) {
    if (character_count(text) <= limit)
        return text;
    const char *cut = text;
    for (size_t kept = 0; kept + 3 < limit; kept++)
        text_next_character(&cut);
    memcpy(text + (cut - text), "...", sizeof "...");
    return text;
}

const char *text_tail(const char *text, size_t limit) {
    size_t size = strlen(text);
    if (size <= limit)
        return text;
    const char *tail = text + size - limit, *line_end = strchr(tail, '\n');
    while (continues_character(*tail))
        tail++;
    return line_end && line_end[1] ? line_end + 1 : tail;
}

static void print_as_markup_text(FILE *out, const char *text) {
    static const char special[] = "&<>\"'";
    static const char *const entities[] = {"&amp;", "&lt;", "&gt;", "&quot;", "&#39;"};
    char *printable = escape_block(text);
    for (const char *at = printable; *at;) {
        size_t plain = strcspn(at, special);
        fwrite(at, 1, plain, out);
        at += plain;
        if (*at)
            fputs(entities[strchr(special, *at++) - special], out);
    }
    free(printable);
}

void markup_print(FILE *out, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    for (const char *at = format; *at; at++) {
        bool converts = *at == '%';
        at += converts;
        if (!converts || *at == '%') {
            fputc(*at, out);
        } else if (*at == 's') {
            print_as_markup_text(out, va_arg(arguments, const char *));
        } else if (*at == 'd') {
            fprintf(out, "%d", va_arg(arguments, int));
        } else if (text_starts_with(at, "zu")) {
            fprintf(out, "%zu", va_arg(arguments, size_t));
            at += 1;
        } else if (text_starts_with(at, "ld")) {
            fprintf(out, "%ld", va_arg(arguments, long));
            at += 1;
        } else {
            assert(at[0] == '.' && at[1] && at[2] == 'f');
            fprintf(out, "%.*f", at[1] - '0', va_arg(arguments, double));
            at += 2;
        }
    }
    va_end(arguments);
}

// A memory stream fails in no other way. The supervisor's allocators end the program likewise.
static _Noreturn void exit_out_of_memory(void) {
    fputs("jostle: out of memory\n", stderr);
    exit(2);
}

FILE *text_stream_open(struct text_stream *stream) {
    *stream = (struct text_stream){0};
    stream->out = open_memstream(&stream->text, &stream->size);
    if (!stream->out)
        exit_out_of_memory();
    return stream->out;
}

char *text_stream_close(struct text_stream *stream) {
    bool failed = ferror(stream->out);
    if (fclose(stream->out) != 0 || failed)
        exit_out_of_memory();
    return stream->text;
}
