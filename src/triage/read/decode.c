#include "triage/read/decode.h"

#include "util/scan.h"
#include "util/text.h"

#include <stdlib.h>
#include <string.h>

// Adds a byte, and says whether the buffer now holds a whole line. A lone carriage return ends one too, as it
// does for a progress bar that a crash interrupts.
static inline bool add_byte(struct line_buffer *buffer, char byte) {
    bool after_return = buffer->after_return;
    buffer->after_return = byte == '\r';
    if (byte == '\r' || byte == '\n')
        return !after_return;
    if (byte)
        buffer->text[buffer->length++] = byte;
    return buffer->length == LONGEST_LINE;
}

static char *take_line(struct line_buffer *buffer) {
    buffer->text[buffer->length] = '\0';
    buffer->length = 0;
    return buffer->text;
}

static void end_body_line(struct decoder *decoder) {
    decoder->sink(decoder->context, take_line(&decoder->body), decoder->lines_ended + 1);
}

static void add_body_byte(struct decoder *decoder, char byte) {
    if (add_byte(&decoder->body, byte))
        end_body_line(decoder);
}

static bool is_quoted_byte(const char *at) {
    return at[0] == '=' && is_hex(at[1]) && !is_lower(at[1]) && is_hex(at[2]) && !is_lower(at[2]);
}

static void undo_quoted_printable(struct decoder *decoder, const char *at) {
    for (; *at; at++) {
        if (*at == '=' && !*skip_spaces(at + 1))
            return;
        if (is_quoted_byte(at)) {
            add_body_byte(decoder, (char)strtol((char[]){at[1], at[2], '\0'}, NULL, 16));
            at += 2;
        } else {
            add_body_byte(decoder, *at);
        }
    }
    add_body_byte(decoder, '\n');
}

// False when the line is not base64.
static bool undo_base64(struct decoder *decoder, const char *at) {
    static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    const char *end = at + strspn(at, digits);
    if (end[strspn(end, "= ")])
        return false;
    for (; at < end; at++) {
        decoder->bits = (decoder->bits << 6 | (unsigned)(strchr(digits, *at) - digits)) & 0xFFFF;
        if ((decoder->bit_count += 6) >= 8)
            add_body_byte(decoder, (char)(decoder->bits >> (decoder->bit_count -= 8)));
    }
    return true;
}

static void follow_transfer_encoding(struct decoder *decoder, const char *line) {
    static const char header[] = "Content-Transfer-Encoding:";
    if (strncasecmp(line, header, sizeof header - 1) == 0) {
        decoder->transfer = strcasestr(line, "quoted-printable") ? TRANSFER_QUOTED
                            : strcasestr(line, "base64")         ? TRANSFER_BASE64_HEADERS
                                                                 : TRANSFER_PLAIN;
    } else if (decoder->transfer == TRANSFER_BASE64_HEADERS && !*line) {
        decoder->transfer = TRANSFER_BASE64;
        decoder->bit_count = 0;
    } else if (text_starts_with(line, "From ") && strchr(line, ':')) {
        decoder->transfer = TRANSFER_PLAIN;
    } else if (decoder->transfer == TRANSFER_PLAIN && (strstr(line, "=3D=3D") || strstr(line, "=3D0x"))) {
        decoder->transfer = TRANSFER_QUOTED; // a body pasted without its headers
    }
}

static void end_raw_line(struct decoder *decoder) {
    char *line = take_line(&decoder->raw);
    follow_transfer_encoding(decoder, line);
    if (decoder->transfer == TRANSFER_QUOTED) {
        undo_quoted_printable(decoder, line);
        return;
    }
    if (decoder->transfer == TRANSFER_BASE64) {
        if (undo_base64(decoder, line))
            return;
        decoder->transfer = TRANSFER_PLAIN;
    }
    if (decoder->body.length)
        end_body_line(decoder);
    decoder->sink(decoder->context, line, decoder->lines_ended + 1);
}

static inline void add_raw_byte(struct decoder *decoder, char byte) {
    if (add_byte(&decoder->raw, byte)) {
        end_raw_line(decoder);
        decoder->lines_ended += byte == '\n' || byte == '\r';
    }
}

static void add_code_unit(struct decoder *decoder, unsigned unit) {
    if (unit >= 0xD800 && unit <= 0xDFFF)
        unit = 0xFFFD;
    if (unit >= 0x800) {
        add_raw_byte(decoder, (char)(0xE0 | unit >> 12));
        add_raw_byte(decoder, (char)(0x80 | (unit >> 6 & 0x3F)));
    } else if (unit >= 0x80) {
        add_raw_byte(decoder, (char)(0xC0 | unit >> 6));
    }
    add_raw_byte(decoder, (char)(unit < 0x80 ? unit : 0x80 | (unit & 0x3F)));
}

void decoder_feed(struct decoder *decoder, const char *bytes, size_t size) {
    // UTF-16 with no byte-order mark needs no decoder: its ASCII is what remains when NULs are dropped.
    if (decoder->encoding == ENCODING_UNKNOWN && size >= 2)
        decoder->encoding = memcmp(bytes, "\xFF\xFE", 2) == 0   ? ENCODING_UTF16_LITTLE
                            : memcmp(bytes, "\xFE\xFF", 2) == 0 ? ENCODING_UTF16_BIG
                                                                : ENCODING_BYTES;
    if (decoder->encoding <= ENCODING_BYTES) {
        for (size_t i = 0; i < size; i++)
            add_raw_byte(decoder, bytes[i]);
        return;
    }
    const unsigned char *units = (const unsigned char *)bytes;
    bool big = decoder->encoding == ENCODING_UTF16_BIG;
    for (size_t i = 0; i + 1 < size; i += 2)
        add_code_unit(decoder, (unsigned)units[i + !big] << 8 | units[i + big]);
}

void decoder_finish(struct decoder *decoder) {
    if (decoder->raw.length)
        end_raw_line(decoder);
    if (decoder->body.length)
        end_body_line(decoder);
}
