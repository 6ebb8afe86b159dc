// From a symbol, mangled or as any tool prints it, to one plain name that every tool's spelling shares.
#include "symbols/stack.h"
#include "util/scan.h"
#include "util/text.h"

#include <libiberty/demangle.h>
#include <setjmp.h>
#include <string.h>

enum { MAX_DEMANGLED = 16384 };

struct demangled {
    char text[MAX_DEMANGLED];
    size_t length;
    jmp_buf full;
};

// A short symbol can expand exponentially, and leaving by a jump is the only way to stop the demangler.
static void collect(const char *piece, size_t length, void *context) {
    struct demangled *out = context;
    if (length >= sizeof out->text - out->length)
        longjmp(out->full, 1);
    memcpy(out->text + out->length, piece, length);
    out->text[out->length += length] = '\0';
}

static bool demangle(const char *symbol, struct demangled *out) {
    if (setjmp(out->full))
        return true;
    if (rust_demangle_callback(symbol, 0, collect, out))
        return true;
    out->length = 0;
    return cplus_demangle_v3_callback(symbol, DMGL_ANSI, collect, out);
}

static bool is_compiler_suffix(const char *at) {
    static const char *const suffixes[] = {".isra",   ".part",        ".cold",       ".lto_priv",
                                           ".llvm",   ".constprop",   ".localalias", ".clone",
                                           ".__uniq", ".specialized", ".warm",       ".resolver"};
    for (size_t i = 0; i < COUNT_OF(suffixes); i++)
        if (text_starts_with(at, suffixes[i]) && !is_word(at[strlen(suffixes[i])]))
            return true;
    return at[0] == '.' && is_digit(at[1]);
}

static bool is_rust_hash(const char *at) {
    return take_text(&at, "::h") && strspn(at, "0123456789abcdef") == 16 && !is_word(at[16]);
}

// The end of the operator's name at `at`, whose brackets and spaces are not syntax; `at` when there is none.
static const char *skip_operator(const char *at) {
    const char *end = at;
    if (!take_text(&end, "operator") || is_word(*end) || *end == ':')
        return at;
    if (take_text(&end, "()") || take_text(&end, "[]"))
        return end;
    if (end[0] == ' ' && is_word(end[1]))
        return end + strcspn(end, "(<");
    return end + strspn(end, "+-*/%^&|~!=<>,");
}

static const char *skip_group(const char *at) {
    const char *end = skip_brackets(at);
    return end ? end : at + strlen(at);
}

// Rust's <Type as Trait>::method is named by its type.
static const char *copy_self_type(const char *at, char **out) {
    const char *type = at + strspn(at, "<&*[(");
    (void)(take_text(&type, "mut ") || take_text(&type, "const ") || take_text(&type, "dyn "));
    while (is_word(*type) || *type == ':')
        *(*out)++ = *type++;
    return skip_group(at);
}

// Drops the return type, template arguments, parameters and tags. `name` has room for the text and one more.
static void simplify(const char *at, char *name) {
    char *out = name;
    while (*at && *at != '@' && !is_compiler_suffix(at) && !is_rust_hash(at)) {
        const char *end = skip_operator(at);
        if (end == at)
            end = skip_word(at);
        if (end != at) {
            out = mempcpy(out, at, (size_t)(end - at));
            at = end;
        } else if (take_text(&at, "(anonymous namespace)::") || take_text(&at, "decltype ")) {
            continue;
        } else if (*at == '<' && out == name) {
            at = copy_self_type(at, &out);
        } else if (*at == '<' || *at == '[') {
            at = skip_group(at);
        } else if (*at == '(') {
            at = skip_group(at);
            take_text(&at, " const");
            if (out - name == 8 && memcmp(name, "decltype", 8) == 0)
                out = name;
            else if (*at != ':')
                break;
        } else if (*at == '{') {
            const char *word = at + strspn(at, "{");
            *out++ = '{';
            out = mempcpy(out, word, (size_t)(skip_word(word) - word));
            *out++ = '}';
            at = skip_group(at);
        } else if (*at == ' ') {
            at += strspn(at, " *&");
            if (text_starts_with(at, "(anonymous") || (is_word(*at) && !text_equals(at, "const")))
                out = name;
            else if (is_word(*at))
                break;
        } else if (*at == ':' && (out == name || (out - name >= 2 && out[-1] == ':' && out[-2] == ':'))) {
            at++;
        } else {
            *out++ = *at++;
        }
    }
    while (out > name && out[-1] == ':')
        out--;
    *out = '\0';
}

// A C++ demangler leaves Rust's older escapes, such as $LT$ and .., in the name. Undoes them in place.
static void undo_rust_escapes(char *name) {
    static const char *const escapes[][2] = {{"$LT$", "<"},  {"$GT$", ">"},  {"$RF$", "&"},  {"$BP$", "*"},
                                             {"$LP$", "("},  {"$RP$", ")"},  {"$C$", ","},   {"$u20$", " "},
                                             {"$u5b$", "["}, {"$u5d$", "]"}, {"$u7b$", "{"}, {"$u7d$", "}"},
                                             {"..", "::"}};
    char *out = name;
    for (const char *at = name; *at;) {
        at += text_starts_with(at, "_$") && (out == name || out[-1] == ':');
        size_t i = 0;
        while (i < COUNT_OF(escapes) && !take_text(&at, escapes[i][0]))
            i++;
        if (i < COUNT_OF(escapes))
            out = mempcpy(out, escapes[i][1], strlen(escapes[i][1]));
        else
            *out++ = *at++;
    }
    *out = '\0';
}

char *function_name_of(const char *symbol) {
    if (!symbol)
        return NULL;
    // Mach-O puts one more underscore before every symbol.
    const char *mangled = symbol + text_starts_with(symbol, "__Z");
    struct demangled *demangled = NULL;
    if (text_starts_with(mangled, "_Z") || text_starts_with(mangled, "_R")) {
        char *bare = text_between(mangled, mangled + strcspn(mangled, "@ "));
        demangled = xalloc(sizeof *demangled);
        if (demangle(bare, demangled) && demangled->length)
            symbol = demangled->text;
        free(bare);
    }
    char *name = xalloc(strlen(symbol) + 2), *text = xstrdup(symbol);
    if (strstr(text, "$LT$") || strstr(text, "$u7b$"))
        undo_rust_escapes(text);
    simplify(text + (text[0] == '.' && is_word(text[1])),
             name); // PowerPC starts a function's symbol with a dot
    free(text);
    if (!*name)
        memcpy(name, symbol, strlen(symbol) + 1);
    free(demangled);
    return name;
}

bool same_function(const char *first, const char *second) {
    if (!first || !second)
        return false;
    if (strlen(first) < strlen(second))
        return same_function(second, first);
    size_t extra = strlen(first) - strlen(second);
    return text_ends_with(first, second) && (!extra || first[extra - 1] == ':' || first[extra - 1] == '.');
}
