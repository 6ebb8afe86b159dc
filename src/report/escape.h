// Names and output from a target stay text in every format. The caller frees every `char *` result.
#pragma once

#include <stddef.h>
#include <stdio.h>

// Valid UTF-8, in which control characters, direction overrides and what XML forbids are visible escapes.
// Newlines and tabs stay.
char *escape_block(const char *text);
// The same on one line, so that a name cannot forge a line of a report.
char *escape_line(const char *text);

// Ends valid UTF-8 in "..." if it has more than `limit` characters (3 or more). Returns `text`.
char *shorten(char *text, size_t limit);
size_t character_count(const char *text);
// The last `limit` bytes or fewer, from the start of a line if there is one. It points into `text`.
const char *text_tail(const char *text, size_t limit);

// printf for HTML and XML, as content or inside double quotes. The format is markup, and every %s is text.
// Takes %s, %d, %zu, %ld, %.Nf and %%.
__attribute__((format(printf, 2, 3))) void markup_print(FILE *out, const char *format, ...);

// A stream into memory. `text_stream_close` returns what was written.
struct text_stream {
    FILE *out;
    char *text;
    size_t size;
};
FILE *text_stream_open(struct text_stream *stream);
char *text_stream_close(struct text_stream *stream);
