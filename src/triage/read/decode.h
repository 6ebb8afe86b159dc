// From a file's bytes to its lines: UTF-16, every line ending, and the transfer encodings of mail.
#pragma once

#include <stdbool.h>
#include <stddef.h>

// A longer line is passed on in pieces.
enum { LONGEST_LINE = 16384 };

// Takes a line without its ending, which it may change in place, and the line's number in the file.
typedef void line_sink(void *context, char *line, size_t number);

struct line_buffer {
    char text[LONGEST_LINE + 1];
    size_t length;
    bool after_return;
};

// Set `sink` and `context`, and leave the rest zero.
struct decoder {
    line_sink *sink;
    void *context;
    enum { ENCODING_UNKNOWN, ENCODING_BYTES, ENCODING_UTF16_LITTLE, ENCODING_UTF16_BIG } encoding;
    enum { TRANSFER_PLAIN, TRANSFER_QUOTED, TRANSFER_BASE64_HEADERS, TRANSFER_BASE64 } transfer;
    unsigned bits, bit_count; // of base64, not yet a byte
    size_t lines_ended;
    struct line_buffer raw, body; // before and after the transfer encoding is undone
};

// Every call but the last must give an even number of bytes.
void decoder_feed(struct decoder *decoder, const char *bytes, size_t size);
void decoder_finish(struct decoder *decoder);
