// The frames that crash handlers print.
#include "triage/read/handlers.h"
#include "util/scan.h"
#include "util/text.h"

#include <string.h>

static const char *line_end(const char *at) {
    return at + strlen(at);
}

// A function, then maybe its source, with or without "at".
static void read_function_and_source(const char *at, struct frame *frame) {
    const char *end = function_name_end(at), *source = skip_spaces(end);
    frame_set_function(frame, at, end);
    take_text(&source, "at ");
    source = skip_spaces(source);
    if (starts_source(source) || text_starts_with(source, "???:"))
        frame_set_source(frame, source, strchrnul(source, ' '));
    if (!frame->line) { // With no line, the file is a guess from the symbol table.
        free(frame->file);
        frame->file = NULL;
    }
}

// folly leaves out the 0x.
static bool take_bare_address(const char **at, uint64_t *address) {
    if (strspn(*at, "0123456789abcdef") != 16)
        return false;
    *address = strtoull(*at, (char **)at, 16);
    return true;
}

// "@  0x7f12  64  f()" from glog and Abseil, "@ 0000000000007f12 f() /a/f.cc:3" from folly. The faulting
// instruction has a line of its own: "PC: @  0x7f12  (unknown)  f()".
static bool parse_glog(const char *at, struct frame_line *parsed) {
    parsed->is_pc = take_text(&at, "PC: ");
    if (!take_text(&at, "@ "))
        return false;
    at = skip_spaces(at);
    if (!take_address(&at, &parsed->address) && !take_bare_address(&at, &parsed->address))
        return false;
    at = skip_spaces(at);
    int size;
    (void)(take_number(&at, &size) || take_text(&at, "(unknown)"));
    read_function_and_source(skip_spaces(at), &parsed->frame);
    return true;
}

// "3 0x0000000000001234 f()  f.c:3", from UCX built with libbfd.
static bool parse_ucx(const char *at, struct frame_line *parsed) {
    if (!take_number(&at, &parsed->number) || !take_text(&at, " 0x"))
        return false;
    if (!take_bare_address(&at, &parsed->address) || !strstr(at, "()"))
        return false;
    read_function_and_source(skip_spaces(at), &parsed->frame);
    return true;
}

// "3# f(int) at f.cc:3", "3# f(int) in lib.so" or "3# 0x7F12 in lib.so", from Boost.Stacktrace.
static bool parse_boost(const char *at, struct frame_line *parsed) {
    if (!take_number(&at, &parsed->number) || !take_text(&at, "# "))
        return false;
    const char *module = strstr(at, " in ");
    if (module && strpbrk(module, "/.")) {
        frame_set_function(&parsed->frame, at, module);
        frame_set_module(&parsed->frame, module + strlen(" in "), line_end(at));
        return true;
    }
    read_function_and_source(at, &parsed->frame);
    return parsed->frame.line;
}

// "C  [lib.so+0x1234]  f+0x12", from the JVM that PySpark and JPype run.
static bool parse_jvm(const char *at, struct frame_line *parsed) {
    take_text(&at, "# ");
    if (!strchr("CV", *at) || !*at || at[1] != ' ' || *(at = skip_spaces(at + 1)) != '[')
        return false;
    const char *close = strchr(at, ']'), *plus = close ? memrchr(at, '+', (size_t)(close - at)) : NULL;
    const char *offset = plus ? plus + 1 : "";
    if (!plus || !take_address(&offset, &parsed->frame.offset))
        return false;
    frame_set_module(&parsed->frame, at + 1, plus);
    const char *end = strstr(close, "+0x");
    frame_set_function(&parsed->frame, close + 1, end ? end : line_end(close));
    return true;
}

// '#3 Object "lib.so", at 0x7f12, in f()' or '#3 Source "f.cc", line 3, in f [0x7f12]', from backward-cpp.
// Inlined frames follow without a number, and all but the last of them start with a bar.
static bool parse_backward(const char *at, struct frame_line *parsed) {
    if (take_text(&at, "#") && !take_number(&at, &parsed->number))
        return false;
    at += strspn(at, " |");
    bool is_source = take_text(&at, "Source \"");
    const char *quote = is_source || take_text(&at, "Object \"") ? strchr(at, '"') : NULL, *rest = quote;
    if (!quote || !take_text(&rest, is_source ? "\", line " : "\", at 0x"))
        return false;
    if (is_source) {
        frame_set_source(&parsed->frame, at, quote);
        take_number(&rest, &parsed->frame.line);
    } else if (*at != '[') {
        frame_set_module(&parsed->frame, at, quote);
    }
    const char *function = text_after(rest, ", in "), *address = function ? strstr(function, " [0x") : NULL;
    if (function)
        frame_set_function(&parsed->frame, function, address ? address : line_end(function));
    parsed->frame.reporter = text_ends_with(parsed->frame.file, "backward.hpp");
    parsed->style = STYLE_OUTERMOST_FIRST;
    return true;
}

bool parse_handler_frame(const char *line, struct frame_line *parsed) {
    static bool (*const parsers[])(const char *, struct frame_line *) = {parse_glog, parse_ucx, parse_boost,
                                                                         parse_jvm, parse_backward};
    for (size_t i = 0; i < COUNT_OF(parsers); i++) {
        *parsed = (struct frame_line){.style = STYLE_SELF_PRINTED, .number = -1};
        if (parsers[i](line, parsed))
            return true;
        frame_free(&parsed->frame);
    }
    return false;
}

// "3: f at ./src/f.rs:3:5", or with RUST_BACKTRACE=full, "3: 0x7f12 - f::h0123 at ./src/f.rs:3:5".
static bool parse_rust(const char *at, struct frame_line *parsed) {
    if (!take_number(&at, &parsed->number) || !take_text(&at, ": "))
        return false;
    at = skip_spaces(at);
    if (take_address(&at, &parsed->address))
        at += strspn(at, " -");
    read_function_and_source(at, &parsed->frame);
    return true;
}

// "3   f(int)"
static bool parse_paddle(const char *at, struct frame_line *parsed) {
    if (!take_number(&at, &parsed->number) || *at != ' ')
        return false;
    parsed->number = -1; // It counts from the outermost frame.
    frame_set_function(&parsed->frame, at, line_end(at));
    return true;
}

// 'File "f.cc", line 3, in f(int)', which is native though it looks like Python's. The line may be missing.
static bool parse_tvm(const char *at, struct frame_line *parsed) {
    const char *quote = take_text(&at, "File \"") ? strchr(at, '"') : NULL, *rest = quote;
    const char *function = quote ? text_after(quote, ", in ") : NULL;
    if (!function)
        return false;
    frame_set_source(&parsed->frame, at, quote);
    if (take_text(&rest, "\", line "))
        take_number(&rest, &parsed->frame.line);
    frame_set_function(&parsed->frame, function, line_end(function));
    return true;
}

bool parse_dialect_frame(const char *line, enum dialect dialect, struct frame_line *parsed) {
    static const struct {
        bool (*parse)(const char *, struct frame_line *);
        enum frame_style style;
    } dialects[] = {[DIALECT_RUST] = {parse_rust, STYLE_SELF_PRINTED},
                    [DIALECT_PADDLE] = {parse_paddle, STYLE_OUTERMOST_FIRST},
                    [DIALECT_TVM] = {parse_tvm, STYLE_SELF_PRINTED},
                    [DIALECT_OLDER_TVM] = {parse_tvm, STYLE_OUTERMOST_FIRST}};
    *parsed = (struct frame_line){.style = dialects[dialect].style, .number = -1};
    return dialects[dialect].parse && dialects[dialect].parse(line, parsed);
}

bool starts_handler_frame(const char *line) {
    if (text_equals(line, "@") || text_starts_with(line, "@ ") || text_starts_with(line, "PC: @") ||
        text_starts_with(line, "Source \"") || text_starts_with(line, "C  [") ||
        text_starts_with(line, "C ["))
        return true;
    int number;
    if (!take_number(&line, &number))
        return false;
    if (take_text(&line, ": ") || take_text(&line, "# ") || take_text(&line, " 0x0"))
        return true;
    const char *name = skip_spaces(line), *end = skip_word(name);
    return name > line && end > name && (text_starts_with(end, "::") || (name > line + 1 && !*end));
}
