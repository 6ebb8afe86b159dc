#include "triage/read/versions.h"

#include "util/scan.h"
#include "util/text.h"

#include <string.h>

enum { SHORT_LIST = 10, LONGEST_WORD = 40 };

// These may have just two parts, as in "Ubuntu 22.04". Any other name needs three, or a sign such as ==.
static const char platforms[] =
    "python pypy glibc musl gcc clang rustc cython ubuntu debian centos fedora alpine rhel "
    "macos cuda valgrind";
static const char not_names[] =
    "a an and are as at be but by for from in is it of on or since than the to until was with use using used "
    "version versions release tag latest before after both also now only same under into see tried have has "
    "am we "
    "i v r host address ip took time so gdb lib bin";

static void add(struct versions *versions, const char *name, const char *number) {
    VEC_EACH (known, versions) {
        if (!text_equals(known->name, name))
            continue;
        // 3.8 from a path gives way to 3.8.10.
        if (text_starts_with(known->number, number) && !is_digit(known->number[strlen(number)]))
            return;
        if (text_starts_with(number, known->number) && !is_digit(number[strlen(known->number)])) {
            free(known->number);
            known->number = xstrdup(number);
            return;
        }
    }
    if (versions->count < MAX_VERSIONS)
        VEC_PUSH(versions, (struct version){xstrdup(name), xstrdup(number)});
    else
        versions->dropped++;
}

// Moves *at back over `gaps` and then a word, which it copies in lower case. Returns what stood between them.
static const char *word_before(const char *line, const char **at, char word[LONGEST_WORD]) {
    const char *end = *at;
    for (int i = 0; i < 32 && end > line && strchr(" :=-*`/@(\"'", end[-1]); i++)
        end--;
    const char *start = end;
    while (start > line && end - start < LONGEST_WORD - 1 &&
           (is_word(start[-1]) || (start[-1] == '-' && start - line > 1 && is_lower(start[-2]))))
        start--;
    for (const char *from = start; from < end; from++)
        *word++ = is_upper(*from) ? (char)(*from | 0x20) : *from;
    *word = '\0';
    *at = start;
    return end;
}

static void read_version(struct versions *versions, const char *line, const char *start, const char *end,
                         int parts) {
    char name[LONGEST_WORD], number[LONGEST_WORD];
    const char *at = start - (start > line && start[-1] == 'v' && (start - line == 1 || !is_word(start[-2])));
    const char *gap = word_before(line, &at, name);
    bool marked = text_starts_with(gap, "==") || (start > line && start[-1] == 'v' && gap != start);
    if (text_equals(name, "version")) {
        marked = true;
        word_before(line, &at, name);
    }
    if (name_in(name, "libpython cpython python3 python2 py") ||
        (text_equals(name, "versions") && strcasestr(line, "py")))
        snprintf(name, sizeof name, "python");
    else if (text_equals(name, "libc") && *gap == '-')
        snprintf(name, sizeof name, "glibc");
    bool platform = name_in(name, platforms), python = text_equals(name, "python");
    if (!is_lower(*name) || !name[1] || name_in(name, not_names) ||
        (python && *start != '2' && *start != '3') ||
        (!platform && (gap == start || *gap == '/' || (parts < 3 && !marked) || parts > 3)))
        return;
    // A suffix such as rc1, or the t of a free-threaded build.
    const char *suffix = end;
    if ((take_text(&suffix, "rc") || take_text(&suffix, "a") || take_text(&suffix, "b") ||
         take_text(&suffix, ".post") || take_text(&suffix, ".dev")) &&
        is_digit(*suffix))
        end = suffix + strspn(suffix, "0123456789");
    end += python && *end == 't';
    snprintf(number, sizeof number, "%.*s", (int)(end - start), start);
    add(versions, name, number);
}

void versions_read(struct versions *versions, const char *line) {
    const char *tag = text_after(line, ".cpython-3");
    int minor;
    if (tag && take_number(&tag, &minor)) {
        char number[LONGEST_WORD];
        snprintf(number, sizeof number, "3.%d%s", minor, *tag == 't' ? "t" : "");
        add(versions, "python", number);
    }
    for (const char *dot = line; (dot = strchr(dot, '.'));) {
        const char *start = dot++;
        if (start == line || !is_digit(start[-1]) || !is_digit(*dot))
            continue;
        while (start > line && is_digit(start[-1]))
            start--;
        int parts = 1, part;
        for (dot--; dot[0] == '.' && is_digit(dot[1]); parts++)
            dot++, take_number(&dot, &part);
        if (dot - start < 20)
            read_version(versions, line, start, dot, parts);
    }
}

static bool stack_names(const struct stack *stack, const char *name) {
    VEC_EACH (frame, stack)
        if ((frame->module && strcasestr(frame->module, name)) ||
            (frame->file && strcasestr(frame->file, name)))
            return true;
    return false;
}

// A list of installed packages would drown the few that matter, so those on the stack come first.
static int rank_of(const struct version *version, const struct crash_report *report) {
    if (text_equals(version->name, "python"))
        return 0;
    if (strlen(version->name) > 2 &&
        (stack_names(&report->native, version->name) || stack_names(&report->python, version->name)))
        return 1;
    return name_in(version->name, platforms) ? 2 : 3;
}

void versions_finish(struct versions *versions, struct crash_reports *reports, size_t first) {
    for (size_t i = first; i < reports->count; i++) {
        struct crash_report *report = &reports->items[i];
        int ranks[MAX_VERSIONS] = {0};
        for (size_t j = 0; j < versions->count; j++)
            ranks[j] = rank_of(&versions->items[j], report);
        // The packages that are on no stack, of rank 3, are left out of a long list.
        for (int rank = 0; rank < (versions->count <= SHORT_LIST ? 4 : 3); rank++)
            for (size_t j = 0; j < versions->count; j++)
                if (ranks[j] == rank)
                    VEC_PUSH(&report->versions, (struct version){xstrdup(versions->items[j].name),
                                                                 xstrdup(versions->items[j].number)});
    }
    reports->losses.of[LIMIT_VERSIONS] += reports->count > first ? versions->dropped : 0;
    VEC_EACH (version, versions) {
        free(version->name);
        free(version->number);
    }
    VEC_FREE(versions);
}
