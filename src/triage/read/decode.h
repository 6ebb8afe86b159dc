// From a file's bytes to its lines: UTF-16, every line ending, and the transfer encodings of mail.
#pragma once

#include "model/limits.h"

#include <gmime/gmime-encodings.h>
#include <iconv.h>
#include <stdbool.h>

// Takes a line without its ending, which it may change in place, and the line's number in the file.
typedef void line_sink(void *context, char *line, size_t number);

struct line_buffer {
    char text[MAX_REPORT_LINE + 1];
    size_t length;
    size_t cuts; // how often a line filled the buffer, and went on as another
    bool after_return;
};

// Set `sink` and `context`, and leave the rest zero.
struct decoder {
    line_sink *sink;
    void *context;
    bool has_begun;
    iconv_t utf16;          // NULL unless the input starts with UTF-16's byte order mark
    GMimeEncoding transfer; // of the mail body under way
    bool in_body;           // whether lines pass through `transfer`
    size_t lines_ended;
    struct line_buffer raw, body; // before and after the transfer encoding is undone
};

// Every call but the last must give an even number of bytes.
void decoder_feed(struct decoder *decoder, const char *bytes, size_t size);
void decoder_finish(struct decoder *decoder);
