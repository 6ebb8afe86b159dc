#include "triage/read/decode.h"

#include "util/text.h"

#include <string.h>

// Adds a byte, and says whether the buffer now holds a whole line. A lone carriage return ends one too, as it
// does for a progress bar that a crash interrupts. NULs are left out.
static inline bool add_byte(struct line_buffer *buffer, char byte) {
    bool after_return = buffer->after_return;
    buffer->after_return = byte == '\r';
    if (byte == '\r' || byte == '\n')
        return !after_return;
    if (byte)
        buffer->text[buffer->length++] = byte;
    buffer->cuts += buffer->length == MAX_REPORT_LINE;
    return buffer->length == MAX_REPORT_LINE;
}

static char *take_line(struct line_buffer *buffer) {
    buffer->text[buffer->length] = '\0';
    buffer->length = 0;
    return buffer->text;
}

static void end_body_line(struct decoder *decoder) {
    decoder->sink(decoder->context, take_line(&decoder->body), decoder->lines_ended + 1);
}

// The next mail of an archive ends a body. So does, for base64, a part's boundary or any other plain text.
static bool ends_body(GMimeContentEncoding encoding, const char *line) {
    if (encoding == GMIME_CONTENT_ENCODING_QUOTEDPRINTABLE)
        return text_starts_with(line, "From ") && strchr(line, ':');
    const char *end = line + strspn(line, G_CSET_A_2_Z G_CSET_a_2_z G_CSET_DIGITS "+/");
    return end[strspn(end, "= ")];
}

// A mail's header says how its body is encoded. Base64 starts after the next empty line.
static void follow_mail(struct decoder *decoder, const char *line) {
    static const char header[] = "Content-Transfer-Encoding:";
    GMimeEncoding *transfer = &decoder->transfer;
    if (strncasecmp(line, header, strlen(header)) == 0) {
        const char *name = line + strlen(header);
        g_mime_encoding_init_decode(transfer,
                                    g_mime_content_encoding_from_string(name + strspn(name, " \t")));
        decoder->in_body = transfer->encoding == GMIME_CONTENT_ENCODING_QUOTEDPRINTABLE;
    } else if (!decoder->in_body && !*line) {
        decoder->in_body = transfer->encoding == GMIME_CONTENT_ENCODING_BASE64;
    } else if (!decoder->in_body && (strstr(line, "=3D=3D") || strstr(line, "=3D0x"))) {
        // List archives publish such bodies without their headers.
        g_mime_encoding_init_decode(transfer, GMIME_CONTENT_ENCODING_QUOTEDPRINTABLE);
        decoder->in_body = true;
    } else if (decoder->in_body && ends_body(transfer->encoding, line)) {
        g_mime_encoding_init_decode(transfer, GMIME_CONTENT_ENCODING_DEFAULT);
        decoder->in_body = false;
    }
}

static void add_encoded_line(struct decoder *decoder, char *line) {
    size_t length = strlen(line);
    while (length && line[length - 1] == ' ') // padding that mail may gain on its way
        length--;
    line[length++] = '\n';
    char decoded[MAX_REPORT_LINE + 8];
    size_t size = g_mime_encoding_step(&decoder->transfer, line, length, decoded);
    for (size_t i = 0; i < size; i++)
        if (add_byte(&decoder->body, decoded[i]))
            end_body_line(decoder);
}

static void end_raw_line(struct decoder *decoder) {
    char *line = take_line(&decoder->raw);
    follow_mail(decoder, line);
    if (decoder->in_body) {
        add_encoded_line(decoder, line);
        return;
    }
    if (decoder->body.length)
        end_body_line(decoder);
    decoder->sink(decoder->context, line, decoder->lines_ended + 1);
}

static void add_text(struct decoder *decoder, const char *text, size_t size) {
    for (const char *at = text; at < text + size; at++) {
        if (add_byte(&decoder->raw, *at)) {
            end_raw_line(decoder);
            decoder->lines_ended += *at == '\n' || *at == '\r';
        }
    }
}

static void add_utf16(struct decoder *decoder, const char *bytes, size_t size) {
    for (size_t before = 0; size && size != before;) {
        char text[4096], *end = text;
        size_t room = sizeof text;
        before = size;
        iconv(decoder->utf16, (char **)&bytes, &size, &end, &room);
        add_text(decoder, text, (size_t)(end - text));
    }
}

void decoder_feed(struct decoder *decoder, const char *bytes, size_t size) {
    if (!decoder->has_begun && size >= 2 &&
        (!memcmp(bytes, "\xFF\xFE", 2) || !memcmp(bytes, "\xFE\xFF", 2))) {
        iconv_t opened = iconv_open("UTF-8//IGNORE", "UTF-16");
        decoder->utf16 = (intptr_t)opened == -1 ? NULL : opened;
    }
    decoder->has_begun = true;
    if (decoder->utf16)
        add_utf16(decoder, bytes, size);
    else
        add_text(decoder, bytes, size);
}

void decoder_finish(struct decoder *decoder) {
    if (decoder->raw.length)
        end_raw_line(decoder);
    if (decoder->body.length)
        end_body_line(decoder);
    if (decoder->utf16)
        iconv_close(decoder->utf16);
}
