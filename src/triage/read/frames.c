#include "triage/read/frames.h"

#include "triage/read/handlers.h"
#include "util/random.h"
#include "util/scan.h"
#include "util/text.h"

#include <string.h>

static const char unknown[] = "?? ??? <null> n/a (unknown) <unknown* ___lldb_unnamed_symbol* 0x*";

static char *part_between(const char *start, const char *end) {
    char *part = text_between(start, end);
    if (!name_in(part, unknown))
        return part;
    free(part);
    return NULL;
}

void frame_set_function(struct frame *frame, const char *start, const char *end) {
    char *symbol = text_between(start, end);
    char *name =
        name_in(symbol, unknown) || text_equals(symbol, "(below main)") ? NULL : function_name_of(symbol);
    free(frame->function);
    frame->function = name ? part_between(name, name + strlen(name)) : NULL;
    free(name);
    free(symbol);
}

void frame_set_source(struct frame *frame, const char *start, const char *end) {
    const char *colon = start;
    while (colon < end && !(colon[0] == ':' && is_digit(colon[1])))
        colon++;
    free(frame->file);
    frame->file = part_between(start, colon);
    if (colon++ < end)
        take_number(&colon, &frame->line);
}

void frame_set_module(struct frame *frame, const char *start, const char *end) {
    free(frame->module);
    frame->module = part_between(start, end);
}

static const char *token_end(const char *at) {
    return strchrnul(at, ' ');
}

static const char *find_last(const char *text, const char *marker) {
    const char *last = NULL;
    for (const char *found = text; (found = strstr(found, marker)); found++)
        last = found;
    return last;
}

bool starts_source(const char *token) {
    const char *end = token_end(token), *dot = NULL;
    if (*token == '/' || *token == '.' || text_starts_with(token, "<null>") || text_starts_with(token, "??:"))
        return true;
    for (const char *at = token; at < end && !strchr("(<", *at); at++) {
        if (*at == '/' && is_word(at[1]))
            return true;
        if (*at == '.')
            dot = at;
        if (at[0] == ':' && is_digit(at[1]))
            return true;
    }
    return dot && (dot[1] == 'c' || dot[1] == 'h') && end - dot <= 4;
}

const char *function_name_end(const char *at) {
    while (*at && *at != '`' && *at != '"') {
        if (take_text(&at, "operator")) {
            at += strspn(at, "<>=-");
        } else if (*at == '(' || *at == '<' || *at == '{') {
            const char *end = skip_brackets(at);
            at = end ? end : at + strlen(at);
        } else if (*at != ' ') {
            at++;
        } else {
            const char *next = skip_spaces(at);
            if ((*next == '(' && !text_starts_with(next, "(anonymous")) || *next == '+' ||
                text_starts_with(next, "at ") || text_starts_with(next, "from ") || starts_source(next))
                break;
            at = next;
        }
    }
    return at;
}

// "(MODULE+0x12)", with or without spaces around the plus.
static bool take_module_and_offset(const char **at, struct frame *frame) {
    const char *close = **at == '(' ? strchr(*at, ')') : NULL;
    const char *plus = close ? memrchr(*at, '+', (size_t)(close - *at)) : NULL;
    const char *offset = plus ? skip_spaces(plus + 1) : NULL;
    if (!offset || !take_address(&offset, &frame->offset) || offset != close)
        return false;
    const char *architecture = memrchr(*at, ':', (size_t)(plus - *at));
    frame_set_module(frame, *at + 1, architecture && architecture > *at + 2 ? architecture : plus);
    *at = close + 1;
    return true;
}

// What gdb prints after the arguments. They may hold any text, so the search is from the right.
static bool read_gdb_place(const char *at, struct frame *frame) {
    const char *source = find_last(at, " at "), *module = find_last(at, " from ");
    if (source && (source = skip_spaces(source + 4)) && starts_source(source))
        frame_set_source(frame, source, token_end(source));
    else if (module && (module = skip_spaces(module + 6)) && strpbrk(module, "/\\."))
        frame_set_module(frame, module, token_end(module));
    return frame->file || frame->module;
}

// "#3 0x7f12 in f (x=1) at f.c:3" from gdb, "#3 0x7f12 in f f.c:3" and "#3 f f.c:3 (lib.so+0x12)" from
// sanitizers.
static bool parse_numbered(const char *at, struct frame *frame) {
    uint64_t address;
    bool sure = take_address(&at, &address);
    at = skip_spaces(at);
    if (take_text(&at, "in "))
        at = skip_spaces(at);
    if (text_starts_with(at, "<signal handler called>"))
        return frame->signal = true;
    if (take_module_and_offset(&at, frame) || text_starts_with(at, "(<unknown"))
        return true;
    const char *end = function_name_end(at), *rest = skip_spaces(end);
    bool one_word = token_end(at) >= end || memmem(at, (size_t)(end - at), "::", 2);
    if (take_module_and_offset(&rest, frame)) {
        sure = true;
    } else if (*rest == '(' || text_starts_with(rest, "at ") || text_starts_with(rest, "from ")) {
        bool placed = read_gdb_place(end, frame);
        bool arguments = *rest == '(' && (rest[1] == ')' || (*skip_word(rest + 1) == '='));
        sure |= (one_word && arguments) || (placed && frame->line);
    } else if (starts_source(rest)) {
        frame_set_source(frame, rest, token_end(rest));
        rest = skip_spaces(token_end(rest));
        sure |= take_module_and_offset(&rest, frame) || (one_word && frame->line);
    }
    if (sure)
        frame_set_function(frame, at, end);
    return sure;
}

// "0x7f12 lib.so`f(x=1) + 12 at f.c:3:5" from lldb, or "f() + 0x12 (0x7f12 in lib.so)" from a C++ exception.
static bool parse_lldb(const char *at, struct frame *frame) {
    uint64_t address;
    bool addressed = take_address(&at, &address);
    at = skip_spaces(at);
    const char *tick = memchr(at, '`', (size_t)(token_end(at) - at)), *module = find_last(at, " in ");
    if (tick) {
        frame_set_module(frame, at, tick);
        const char *inner = text_after(tick, " [inlined] ");
        frame->inlined = strstr(tick, " [inlined]") != NULL;
        at = inner && is_word(*inner) && !text_starts_with(inner, "at ") ? inner : tick + 1;
        frame_set_function(frame, at, function_name_end(at));
        read_gdb_place(at, frame);
    } else if (addressed) {
        frame_set_module(frame, at, token_end(at));
    } else if (module && strstr(at, "(0x")) {
        frame_set_function(frame, at, function_name_end(at));
        frame_set_module(frame, module + 4, strchrnul(module, ')'));
    } else {
        return false;
    }
    return true;
}

// "3   lib.dylib   0x0000000100001234 f + 12 (f.c:3)"
static bool parse_macos(const char *at, struct frame_line *parsed) {
    uint64_t address;
    if (!take_number(&at, &parsed->number) || *at != ' ')
        return false;
    const char *module = skip_spaces(at), *rest = skip_spaces(token_end(module));
    if (*module == '#' || (!strstr(rest, " + ") && token_end(rest) - rest != 18) ||
        !take_address(&rest, &address))
        return false;
    frame_set_module(&parsed->frame, module, token_end(module));
    rest = skip_spaces(rest);
    frame_set_function(&parsed->frame, rest, function_name_end(rest));
    return true;
}

// "by 0x4C2A: f(int) (f.c:3)" or "at 0x4C2A: f (in lib.so)"
static bool parse_valgrind(const char *at, struct frame_line *parsed) {
    uint64_t address;
    parsed->number = *at == 'a' ? 0 : -1;
    if (!(take_text(&at, "at ") || take_text(&at, "by ")) || !take_address(&at, &address) ||
        !take_text(&at, ":"))
        return false;
    at = skip_spaces(at);
    const char *end = function_name_end(at), *place = skip_spaces(end);
    frame_set_function(&parsed->frame, at, end);
    if (take_text(&place, "(in "))
        frame_set_module(&parsed->frame, place, strchrnul(place, ')'));
    else if (take_text(&place, "("))
        frame_set_source(&parsed->frame, place, strchrnul(place, ')'));
    return true;
}

// "f+0x12", or "+0x12" for an offset in the module.
static void set_symbol_and_offset(struct frame *frame, const char *start, const char *end) {
    const char *plus = memrchr(start, '+', (size_t)(end - start));
    frame_set_function(frame, start, plus ? plus : end);
    const char *number = plus ? plus + 1 : "";
    take_address(&number, plus == start ? &frame->offset : &frame->symbol_offset);
}

// "lib.so(f+0x12) [0x7f12]" or "lib.so[0x7f12]", from backtrace_symbols.
static bool parse_symbols(const char *line, struct frame *frame) {
    const char *bracket = strstr(line, "[0x"), *close = bracket ? bracket + 1 : NULL;
    uint64_t address;
    if (!bracket || !take_address(&close, &address) || *close != ']')
        return false;
    const char *end = bracket - (bracket > line && bracket[-1] == ' '), *open = end;
    if (end > line && end[-1] == ')') {
        int depth = 0;
        do {
            open--;
            depth += (*open == ')') - (*open == '(');
        } while (open > line && depth);
    } else if (end != bracket && *line != '/') {
        return false;
    }
    const char *module = open;
    while (module > line && module[-1] != ' ')
        module--;
    if (module == open || (open == end && *module != '/' && module != line) || (open == end && close[1]))
        return false;
    frame_set_module(frame, module, open);
    if (open + 1 < end)
        set_symbol_and_offset(frame, open + 1, end - 1);
    if (!frame->function && !frame->offset && address <= UINT32_MAX) // a program that is always loaded here
        frame->offset = address;
    return true;
}

// 'Binary file "lib.so", at f+0x12 [0x7f12]', from faulthandler since Python 3.14.
static bool parse_binary_file(const char *at, struct frame *frame) {
    const char *quote = strchr(at, '"');
    if (!quote)
        return false;
    frame_set_module(frame, at, quote);
    if (take_text(&quote, "\", at "))
        set_symbol_and_offset(frame, quote, token_end(quote));
    return true;
}

static bool parse_python(const char *file, struct frame_line *parsed) {
    const char *quote = strchr(file, '"'), *at = quote;
    if (!at || !take_text(&at, "\",") || (at = skip_spaces(at), !take_text(&at, "line")))
        return false;
    at = skip_spaces(at);
    if (!take_number(&at, &parsed->frame.line) && !take_text(&at, "???") && !take_text(&at, "-1"))
        return false;
    parsed->style = take_text(&at, ",") ? STYLE_TRACEBACK : STYLE_FAULTHANDLER;
    at = skip_spaces(at);
    if (!take_text(&at, "in"))
        return false;
    at = skip_spaces(at);
    parsed->frame.function = part_between(at, at + strcspn(at, " `"));
    parsed->frame.file = part_between(file, quote);
    for (char *slash = parsed->frame.file; slash && (slash = strchr(slash, '\\'));)
        *slash = '/';
    return parsed->frame.function != NULL;
}

// Just past "#12 " or "#12:", which may follow a prefix that nothing recognized.
static const char *after_frame_number(const char *line, int *number) {
    const char *at = strchr(line, '#');
    if (!at || (at > line && is_word(at[-1])))
        return NULL;
    at += strspn(at, "#"); // people double it, since Markdown takes one for a heading
    return take_number(&at, number) && (*at == ' ' || *at == ':' || !*at) ? at : NULL;
}

static bool parse_any(const char *line, struct frame_line *parsed) {
    struct frame *frame = &parsed->frame;
    const char *at = after_frame_number(line, &parsed->number);
    if (at && *at == ':') {
        parsed->style = STYLE_LLDB;
        return strstr(line, "frame #") && parse_lldb(skip_spaces(at + 1), frame);
    }
    if (at && parse_numbered(skip_spaces(at), frame)) {
        parsed->ends_in_name = frame->function && !frame->file && !frame->module && !strpbrk(at, "(<");
        return true;
    }
    frame_free(frame);
    parsed->number = -1;
    if ((at = text_after(line, "File \"")))
        return parse_python(at, parsed);
    if (!strstr(line, "0x"))
        return false;
    parsed->style = STYLE_SELF_PRINTED;
    if ((at = text_after(line, "Binary file \"")))
        return parse_binary_file(at, frame);
    if (parse_symbols(line, frame))
        return true;
    parsed->style = STYLE_LLDB;
    if (parse_macos(line, parsed))
        return true;
    parsed->style = STYLE_VALGRIND;
    at = text_after(line, "== ");
    return parse_valgrind(at ? skip_spaces(at) : line, parsed);
}

// "(BuildId: 12ab)", from a sanitizer.
static void read_build_id(const char *line, struct frame *frame) {
    const char *start = text_after(line, "(BuildId: "), *end = start ? skip_word(start) : NULL;
    char *id = end && *end == ')' ? text_between(start, end) : NULL;
    frame->build_id = id ? hash_text(id) : 0;
    free(id);
}

bool parse_frame_line(const char *line, struct frame_line *parsed) {
    if (parse_handler_frame(line, parsed))
        return true;
    *parsed = (struct frame_line){.style = STYLE_NUMBERED};
    if (parse_any(line, parsed)) {
        read_build_id(line, &parsed->frame);
        return true;
    }
    frame_free(&parsed->frame);
    return false;
}

bool starts_frame(const char *line) {
    int number;
    const char *at = line;
    if (after_frame_number(line, &number) || strstr(line, "File \"") || strstr(line, "Binary file") ||
        text_equals(line, "File") || starts_handler_frame(line))
        return true;
    if (take_text(&at, "at 0x") || take_text(&at, "by 0x"))
        return *skip_word(at) == ':';
    // What a wrapped line of backtrace_symbols starts with: a number, or a path and a symbol.
    if (take_text(&at, "(") && take_number(&at, &number))
        return *at == ')';
    const char *open = memchr(line, '(', (size_t)(token_end(line) - line));
    if (open && *line == '/')
        return true;
    struct frame_line parsed;
    bool whole = strstr(line, "0x") && parse_frame_line(line, &parsed);
    if (whole)
        frame_free(&parsed.frame);
    return whole;
}
