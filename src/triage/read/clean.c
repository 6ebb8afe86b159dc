#include "triage/read/clean.h"

#include "util/memory.h"
#include "util/scan.h"
#include "util/text.h"

#include <string.h>

struct replacement {
    const char *from, *to;
};

static bool replace(const char **at, char **out, const struct replacement *table, size_t count) {
    for (size_t i = 0; i < count; i++) {
        if (take_text(at, table[i].from)) {
            *out = mempcpy(*out, table[i].to, strlen(table[i].to));
            return true;
        }
    }
    return false;
}

static bool holds_escaped_report(const char *line) {
    for (const char *at = line; (at = text_after(at, "\\n"));) {
        const char *next = skip_spaces(at);
        if ((next[0] == '#' && is_digit(next[1])) || (text_starts_with(next, "==") && is_digit(next[2])) ||
            text_starts_with(next, "File ") || text_starts_with(next, "frame #") ||
            text_equals(next, "\"}") || text_starts_with(at, "\",\"stream\""))
            return true;
    }
    return false;
}

void clean_escapes(char *line) {
    static const struct replacement escapes[] = {{"\\r\\n", "\n"}, {"\\n", "\n"},       {"\\t", " "},
                                                 {"\\\"", "\""},   {"\\'", "'"},        {"\\\\", "\\"},
                                                 {"\\/", "/"},     {"\\u003c", "<"},    {"\\u003e", ">"},
                                                 {"\\u0026", "&"}, {"\\u001b", "\x1B"}, {"\\x1b", "\x1B"}};
    if (!holds_escaped_report(line))
        return;
    char *out = line;
    for (const char *at = line; *at;)
        if (*at != '\\' || !replace(&at, &out, escapes, COUNT_OF(escapes)))
            *out++ = *at++;
    *out = '\0';
}

// Also takes a colour code whose escape character was lost, or spelled out, on the way.
static bool take_terminal_code(const char **at) {
    const char *end = *at;
    bool escaped = take_text(&end, "\x1B") || take_text(&end, "^[") || take_text(&end, "\xE2\x90\x9B") ||
                   take_text(&end, "\xEF\xBF\xBD");
    if (**at == '\x1B' && take_text(&end, "]")) {
        end += strcspn(end, "\a\x1B");
        (void)(take_text(&end, "\a") || take_text(&end, "\x1B\\"));
    } else if (!escaped || !take_text(&end, "(B")) {
        if (!take_text(&end, "["))
            return false;
        size_t parameters = strspn(end, "0123456789;?");
        end += parameters;
        if (escaped ? !is_word(*end) : !parameters || *end != 'm' || end[1] == ']' || end[1] == 's')
            return false;
        end++;
    }
    *at = end;
    return true;
}

static bool take_html_tag(const char **at) {
    const char *name = *at + 1 + ((*at)[1] == '/'), *end = skip_word(name);
    char tag[12] = "";
    if (end == name || (size_t)(end - name) >= sizeof tag)
        return false;
    memcpy(tag, name, (size_t)(end - name));
    if (!lower_name_in(tag, "pre code br p div span details summary blockquote b i a tt li td tr"))
        return false;
    const char *close = memchr(end, '>', strnlen(end, 300));
    if (!close || (close != end && *end != ' ' && *end != '/'))
        return false;
    *at = close + 1;
    return true;
}

void clean_characters(char *line) {
    static const struct replacement plain[] = {
        {"&lt;", "<"},          {"&gt;", ">"},          {"&amp;", "&"},        {"&quot;", "\""},
        {"&#34;", "\""},        {"&#39;", "'"},         {"&#x27;", "'"},       {"&apos;", "'"},
        {"&nbsp;", " "},        {"\xC2\xA0", " "},      {"\xEF\xBB\xBF", ""},  {"\xE2\x80\x8B", ""},
        {"\xE2\x80\x9C", "\""}, {"\xE2\x80\x9D", "\""}, {"\xE2\x80\x98", "'"}, {"\xE2\x80\x99", "'"},
        {"\xE2\x80\xAF", " "},  {"\xE2\x94\x82", "|"}};
    char *out = line;
    for (const char *at = line; *at;) {
        unsigned char byte = (unsigned char)*at;
        if ((byte == '\x1B' || byte == '[' || byte == '^' || byte >= 0x80) && take_terminal_code(&at))
            continue;
        if ((byte == '&' || byte >= 0x80) && replace(&at, &out, plain, COUNT_OF(plain)))
            continue;
        if (byte == '<' && take_html_tag(&at))
            continue;
        if (byte == '\\' && (at[1] == '_' || at[1] == '#') && (out == line || out[-1] == ' ' || at[1] == '#'))
            byte = (unsigned char)*++at;
        if (byte >= ' ' || byte == '\t')
            *out++ = byte == '\t' ? ' ' : (char)byte;
        at++;
    }
    *out = '\0';
}

// In a shape, 9 stands for any digit, A for an upper-case letter and a for a lower-case one.
static bool take_shape(const char **at, const char *shape) {
    const char *end = *at;
    for (; *shape; shape++, end++)
        if (!(*shape == '9'   ? is_digit(*end)
              : *shape == 'A' ? is_upper(*end)
              : *shape == 'a' ? is_lower(*end)
                              : *end == *shape))
            return false;
    *at = end;
    return true;
}

static bool take_timestamp(const char **at) {
    const char *end = *at;
    if (take_shape(&end, "9999-99-99") || take_shape(&end, "9999/99/99"))
        end += *end == 'T' || *end == ' ';
    bool syslog = take_shape(&end, "Aaa 99 ") || take_shape(&end, "Aaa  9 ");
    if (!take_shape(&end, "99:99:99"))
        return false;
    end += strspn(end, "0123456789.,:+-Z");
    // The host and the program follow in a system log.
    const char *host = skip_spaces(end), *program = skip_spaces(strchrnul(host, ' ')),
               *rest = strchrnul(program, ' ');
    if (rest > program && rest[-1] == ':' && *host != '#' && (syslog || rest[-2] == ']') &&
        !memchr(host, '#', (size_t)(rest - host)) && !text_starts_with(host, "Fatal") && *host != '=')
        end = rest;
    *at = end;
    return true;
}

// [gw0], [rank1]:, [  12.345], (worker pid=7), ==1234==, and the step and time of a container build.
static bool take_tag(const char **at) {
    const char *end = *at;
    int number;
    if (*end == '[' || *end == '(') {
        const char *close = memchr(end, *end == '[' ? ']' : ')', strnlen(end, 64));
        if (!close || text_starts_with(end, "[Current thread") || text_starts_with(end, "[Switching") ||
            text_starts_with(end, "[0x") ||
            (*end == '(' && !memmem(end, (size_t)(close - end), " pid=", 5) &&
             !text_starts_with(end, "(pid=")))
            return false;
        end = close + 1 + (close[1] == ':');
    } else if (take_text(&end, "==")) {
        if (!take_number(&end, &number) || !take_text(&end, "=="))
            return false;
    } else if (!(take_text(&end, "#") && take_number(&end, &number) && take_text(&end, " ") &&
                 take_number(&end, &number) && take_shape(&end, ".9") && (end = skip_word(end)))) {
        return false;
    }
    *at = end;
    return true;
}

// "web-1  | " from a container runner, and a logger's level.
static bool take_label(const char **at) {
    const char *end = *at;
    while (is_word(*end) || *end == '-' || *end == '.')
        end++;
    if (end == *at)
        return false;
    end = skip_spaces(end);
    if (end[0] == '|' && (end[1] == ' ' || !end[1])) {
        *at = end + 1;
        return true;
    }
    return take_text(at, "E  ") || take_text(at, "INFO ") || take_text(at, "DEBUG ") ||
           take_text(at, "ERROR ") || take_text(at, "stderr F ") || take_text(at, "stdout F ");
}

// A logger's "E0106 10:00:00.1 41 logging.cc:361] ", where it passes on a crash handler's lines.
static bool take_log_origin(const char **at) {
    const char *end = memmem(*at, strnlen(*at, 80), ".cc:", strlen(".cc:"));
    int line;
    if (!end || !take_text(&end, ".cc:") || !take_number(&end, &line) ||
        !(take_text(&end, "]") || take_text(&end, ":")))
        return false;
    end = skip_spaces(end);
    if (*end != '@' && !text_starts_with(end, "PC: @") && !text_starts_with(end, "*** "))
        return false;
    *at = end;
    return true;
}

const char *skip_prefixes(const char *line) {
    enum { MOST_PREFIXES = 16 };
    for (int i = 0; i < MOST_PREFIXES; i++) {
        line += strspn(line, " >|");
        if (!take_timestamp(&line) && !take_tag(&line) && !take_label(&line) && !take_log_origin(&line))
            break;
    }
    return skip_spaces(line);
}
