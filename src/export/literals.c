#include "export/literals.h"

#include "util/text.h"

#include <glib.h>
#include <stdlib.h>
#include <string.h>

// A longer run would not survive in a Markdown fence.
enum { LONGEST_BACKTICK_RUN = 20 };

// Writes the character at *at, as an escape if it is invisible or could end a line, and steps past it.
static void put_character(FILE *out, const char **at) {
    const char *start = *at;
    unsigned code = text_next_character(at);
    GUnicodeType type = g_unichar_type(code);
    if (*at == start + 1 && code >= 0x80)
        fprintf(out, "\\udc%02x", (unsigned char)*start);
    else if (!g_unichar_isprint(code) || strspn(start, "`") > LONGEST_BACKTICK_RUN ||
             type == G_UNICODE_LINE_SEPARATOR || type == G_UNICODE_PARAGRAPH_SEPARATOR)
        fprintf(out, code < 0x100 ? "\\x%02x" : code < 0x10000 ? "\\u%04x" : "\\U%08x", code);
    else
        fwrite(start, 1, (size_t)(*at - start), out);
}

void put_string(FILE *out, const char *text) {
    fputc('"', out);
    while (text && *text) {
        if (*text == '"' || *text == '\\')
            fputc('\\', out);
        put_character(out, &text);
    }
    fputc('"', out);
}

void put_long_string(FILE *out, const char *text) {
    fputs("'''\\\n", out);
    while (*text) {
        text += text_starts_with(text, "\r\n");
        if (*text == '\\' || (*text == '\'' && (text[1] == '\'' || !text[1])))
            fputc('\\', out);
        if (*text == '\n' || *text == '\t')
            fputc(*text++, out);
        else
            put_character(out, &text);
    }
    fputs("'''", out);
}

void put_comment(FILE *out, char *text) {
    enum { WIDTH = 108 };
    fputs(*text ? "# " : "#", out);
    size_t column = 0;
    for (const char *at = text; *at; column++) {
        if (*at == ' ' && column + 1 + strcspn(at + 1, " ") > WIDTH) {
            fputs("\n#    ", out);
            column = 3;
        }
        put_character(out, &at);
    }
    fputc('\n', out);
    free(text);
}
