#include "nightly/lines.h"

#include "report/escape.h"
#include "report/source.h"
#include "util/counter.h"
#include "util/files.h"
#include "util/text.h"

#include <dwarf.h>
#include <elfutils/libdw.h>
#include <string.h>

enum { LAST_LINE = 1 << 20 };

struct executed_binary {
    uint32_t id;
    char *path; // NULL if it is not the target's own
    struct counter seen;
    VEC(uint32_t) offsets;
};

struct marked_file {
    char *name; // as DWARF has it, after the folder that it was compiled in
    VEC(char) marks;
};

typedef VEC(struct marked_file) marked_files;

static bool is_own(const struct target *target, const struct channel *channel,
                   const struct raw_module *module, const struct instruction *instruction) {
    if (target->focus.count)
        return instruction->flags & ACCESS_FOCUS;
    if (target->form == FORM_PROGRAM)
        return module == channel->modules;
    return module != channel->modules && module->id != channel->abilities.interpreter_module &&
           !strstr(module->path, "/lib-dynload/") &&
           (strstr(module->path, "-packages/") || !text_starts_with(path_name(module->path), "lib"));
}

static struct executed_binary *binary_of(struct executed *executed, const struct target *target,
                                         const struct channel *channel,
                                         const struct instruction *instruction) {
    VEC_EACH (known, &executed->binaries)
        if ((*known)->id == instruction->pc.module)
            return *known;
    for (uint32_t i = 0; i < channel->result.module_count && i < MAX_MODULES; i++) {
        const struct raw_module *module = &channel->modules[i];
        if (module->id != instruction->pc.module || !memchr(module->path, 0, sizeof module->path))
            continue;
        struct executed_binary *binary = xalloc(sizeof *binary);
        binary->id = module->id;
        if (is_own(target, channel, module, instruction))
            binary->path = module->path[0] == '/' ? xstrdup(module->path)
                                                  : text_format("%s/%s", target->folder, module->path);
        VEC_PUSH(&executed->binaries, binary);
        return binary;
    }
    return NULL;
}

bool executed_add(struct executed *executed, const struct target *target, const struct channel *channel,
                  const struct instruction *instruction) {
    struct executed_binary *binary = binary_of(executed, target, channel, instruction);
    if (!binary || !binary->path)
        return false;
    if (!counter_add(&binary->seen, instruction->pc.offset)) {
        VEC_PUSH(&binary->offsets, instruction->pc.offset);
        executed->count++;
    }
    return true;
}

void executed_free(struct executed *executed) {
    VEC_EACH (binary, &executed->binaries) {
        free((*binary)->path);
        counter_free(&(*binary)->seen);
        VEC_FREE(&(*binary)->offsets);
        free(*binary);
    }
    VEC_FREE(&executed->binaries);
}

static int by_offset(const void *left, const void *right) {
    uint32_t first = *(const uint32_t *)left, second = *(const uint32_t *)right;
    return (first > second) - (first < second);
}

static bool ran_within(const struct executed_binary *binary, uint64_t start, uint64_t end) {
    size_t low = 0, high = binary->offsets.count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (binary->offsets.items[middle] < start)
            low = middle + 1;
        else
            high = middle;
    }
    return low < binary->offsets.count && binary->offsets.items[low] < end;
}

static struct marked_file *file_named(marked_files *files, const char *folder, const char *name) {
    char *path = name[0] != '/' && folder ? text_format("%s/%s", folder, name) : xstrdup(name);
    VEC_EACH (file, files)
        if (text_equals(file->name, path)) {
            free(path);
            return file;
        }
    VEC_PUSH(files, (struct marked_file){path});
    return &files->items[files->count - 1];
}

static void mark_unit(const struct executed_binary *binary, Dwarf_Die *unit, marked_files *files) {
    Dwarf_Lines *rows;
    Dwarf_Attribute attribute;
    size_t count = 0;
    if (dwarf_getsrclines(unit, &rows, &count) != 0)
        return;
    const char *folder = dwarf_formstring(dwarf_attr(unit, DW_AT_comp_dir, &attribute)), *latest = NULL;
    struct marked_file *file = NULL;
    // Rows are in order of address. An optimizer gives several lines one address, and then all of them ran.
    Dwarf_Addr start = 0, end = 0;
    for (size_t i = count; i--;) {
        Dwarf_Line *row = dwarf_onesrcline(rows, i);
        Dwarf_Addr address = 0;
        bool is_end = false;
        int line = 0;
        dwarf_lineaddr(row, &address);
        dwarf_lineendsequence(row, &is_end);
        dwarf_lineno(row, &line);
        end = address == start ? end : start;
        start = address;
        const char *name = dwarf_linesrc(row, NULL, NULL);
        if (is_end || !name || line < 1 || line > LAST_LINE || dwarf_haspc(unit, address) <= 0)
            continue;
        if (name != latest)
            file = file_named(files, folder, latest = name);
        while (file->marks.count < (size_t)line)
            VEC_PUSH(&file->marks, LINE_WITHOUT_CODE);
        if (file->marks.items[line - 1] != LINE_HIT)
            file->marks.items[line - 1] = ran_within(binary, start, end) ? LINE_HIT : LINE_MISSED;
    }
}

// The files stay in the order of their names.
static struct marked_lines *lines_of(struct line_marks *lines, const char *name) {
    size_t at = 0;
    while (at < lines->count && strcmp(lines->items[at].file, name) < 0)
        at++;
    if (at == lines->count || !text_equals(lines->items[at].file, name)) {
        VEC_PUSH(lines, (struct marked_lines){0});
        memmove(lines->items + at + 1, lines->items + at, (lines->count - 1 - at) * sizeof *lines->items);
        lines->items[at] = (struct marked_lines){xstrdup(name), xstrdup("")};
    }
    return &lines->items[at];
}

static void join_file(struct line_marks *lines, const char *name, const char *marks) {
    struct marked_lines *file = lines_of(lines, name);
    const char *before = file->marks;
    bool is_longer = strlen(marks) > strlen(before);
    const char *shorter = is_longer ? before : marks;
    char *joined = xstrdup(is_longer ? marks : before);
    for (size_t i = 0; shorter[i]; i++)
        if (shorter[i] > joined[i])
            joined[i] = shorter[i];
    free(file->marks);
    file->marks = joined;
}

// What a system header inlines, or `jostle flags` links in, is not the user's to cover.
static bool is_foreign(const char *path) {
    return text_starts_with(path, "/usr/include/") || text_starts_with(path, "/usr/lib") ||
           strstr(path, "/include/python3") || strstr(path, "/include/c++/") ||
           strstr(path, "/include/jostle/") || text_ends_with(path, "src/instrument/callbacks.c");
}

static void add_file(struct line_marks *lines, struct marked_file *file, const char *root) {
    char *real = realpath(file->name, NULL);
    const char *path = real ? real : file->name, *relative = source_below_root(path, root);
    char *name = escape_line(relative ? relative : path);
    VEC_PUSH(&file->marks, '\0');
    if (!is_foreign(path))
        join_file(lines, name, file->marks.items);
    free(name);
    free(real);
}

void executed_lines(struct executed *executed, struct symbols *symbols, const char *root,
                    struct survey_record *survey) {
    marked_files files = {0};
    VEC_EACH (each, &executed->binaries) {
        struct executed_binary *binary = *each;
        if (!binary->offsets.count)
            continue;
        Dwarf *dwarf = symbols_dwarf(symbols, binary->path);
        Dwarf_Die unit;
        qsort(binary->offsets.items, binary->offsets.count, sizeof *binary->offsets.items, by_offset);
        for (Dwarf_CU *next = NULL;
             dwarf && dwarf_get_units(dwarf, next, &next, NULL, NULL, &unit, NULL) == 0;)
            mark_unit(binary, &unit, &files);
        if (!dwarf)
            VEC_PUSH(&survey->notes,
                     text_format("%s has no line coverage: build it with -g, and do not strip it.",
                                 path_name(binary->path)));
    }
    VEC_EACH (file, &files) {
        add_file(&survey->lines, file, root);
        free(file->name);
        VEC_FREE(&file->marks);
    }
    VEC_FREE(&files);
}

void lines_join(struct line_marks *lines, const struct line_marks *other) {
    VEC_EACH (file, other)
        if (file->marks && !strpbrk(file->file, "\r\n"))
            join_file(lines, file->file, file->marks);
}

void lines_free(struct line_marks *lines) {
    VEC_EACH (file, lines) {
        free(file->file);
        free(file->marks);
    }
    VEC_FREE(lines);
}

static long count_marks(const struct marked_lines *file, char mark) {
    long count = 0;
    for (const char *at = file->marks; *at; at++)
        count += *at == mark;
    return count;
}

struct line_coverage lines_count(const struct line_marks *lines) {
    struct line_coverage coverage = {0};
    VEC_EACH (file, lines) {
        long hit = count_marks(file, LINE_HIT);
        VEC_PUSH(&coverage,
                 (struct file_coverage){xstrdup(file->file), hit, hit + count_marks(file, LINE_MISSED)});
    }
    return coverage;
}

char *lines_lcov(const struct line_marks *lines) {
    struct text_stream stream;
    FILE *out = text_stream_open(&stream);
    VEC_EACH (file, lines) {
        fprintf(out, "TN:\nSF:%s\n", file->file);
        for (size_t i = 0; file->marks[i]; i++)
            if (file->marks[i] == LINE_HIT || file->marks[i] == LINE_MISSED)
                fprintf(out, "DA:%zu,%d\n", i + 1, file->marks[i] == LINE_HIT);
        long hit = count_marks(file, LINE_HIT);
        fprintf(out, "LF:%ld\nLH:%ld\nend_of_record\n", hit + count_marks(file, LINE_MISSED), hit);
    }
    return text_stream_close(&stream);
}
