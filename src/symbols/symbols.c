#include "symbols/symbols.h"

#include "util/files.h"
#include "util/text.h"

#include <dwarf.h>
#include <elfutils/libdwfl.h>
#include <string.h>
#include <unistd.h>

struct symbol {
    uint64_t start, size;
    const char *name;
    bool is_global;
};

struct answer {
    uint64_t offset;
    struct stack frames;
};

struct unit_range {
    uint64_t start, end;
    Dwarf_Die unit;
};

struct binary {
    char *path, *build_id;
    Dwfl *session;
    Dwfl_Module *module; // NULL if the file cannot be read
    bool has_symbols, has_units, calls_python;
    VEC(struct symbol) symbols; // by address
    VEC(struct unit_range) units;
    VEC(struct answer) answers;
};

struct symbols {
    VEC(struct binary *) binaries;
};

struct symbols *symbols_create(void) {
    return xalloc(sizeof(struct symbols));
}

void symbols_free(struct symbols *symbols) {
    if (!symbols)
        return;
    VEC_EACH (each, &symbols->binaries) {
        struct binary *binary = *each;
        VEC_EACH (answer, &binary->answers)
            stack_free(&answer->frames);
        VEC_FREE(&binary->answers);
        VEC_FREE(&binary->symbols);
        VEC_FREE(&binary->units);
        dwfl_end(binary->session);
        free(binary->path);
        free(binary->build_id);
        free(binary);
    }
    VEC_FREE(&symbols->binaries);
    free(symbols);
}

// libdw asks a debuginfod server whenever DEBUGINFOD_URLS is set, and Ubuntu sets it for everyone. The
// variable is hidden and not removed, since targets inherit the environment.
static int find_debug_file(Dwfl_Module *module, void **data, const char *name, Dwarf_Addr base,
                           const char *path, const char *link, GElf_Word checksum, char **found) {
    char **environment = environ, *nothing[] = {NULL};
    if (!text_equals(getenv("JOSTLE_DEBUGINFOD"), "1"))
        environ = nothing;
    int fd = dwfl_standard_find_debuginfo(module, data, name, base, path, link, checksum, found);
    environ = environment;
    return fd;
}

static struct binary *open_binary(struct symbols *symbols, const char *path) {
    static const Dwfl_Callbacks callbacks = {.find_elf = dwfl_build_id_find_elf,
                                             .find_debuginfo = find_debug_file,
                                             .section_address = dwfl_offline_section_address};
    VEC_EACH (known, &symbols->binaries)
        if (text_equals((*known)->path, path))
            return *known;
    struct binary *binary = xalloc(sizeof *binary);
    binary->path = xstrdup(path);
    binary->build_id = xstrdup("");
    if ((binary->session = dwfl_begin(&callbacks))) {
        binary->module = dwfl_report_elf(binary->session, path, path, -1, 0, true);
        dwfl_report_end(binary->session, NULL, NULL);
    }
    const unsigned char *bits;
    GElf_Addr where;
    for (int i = 0, count = binary->module ? dwfl_module_build_id(binary->module, &bits, &where) : 0;
         i < count; i++)
        text_append(&binary->build_id, "%02x", bits[i]);
    VEC_PUSH(&symbols->binaries, binary);
    return binary;
}

const char *symbols_build_id(struct symbols *symbols, const char *path) {
    return open_binary(symbols, path)->build_id;
}

struct Dwarf *symbols_dwarf(struct symbols *symbols, const char *path) {
    Dwfl_Module *module = open_binary(symbols, path)->module;
    Dwarf_Addr bias;
    return module ? dwfl_module_getdwarf(module, &bias) : NULL;
}

// Of several names for one address, the public and short one comes last.
static int by_address(const void *left, const void *right) {
    const struct symbol *first = left, *second = right;
    if (first->start != second->start)
        return first->start < second->start ? -1 : 1;
    if (first->is_global != second->is_global)
        return first->is_global - second->is_global;
    size_t lengths[] = {strlen(first->name), strlen(second->name)};
    return lengths[0] == lengths[1] ? strcmp(first->name, second->name) : lengths[0] > lengths[1] ? -1 : 1;
}

static void read_symbols(struct binary *binary) {
    int count = binary->module && !binary->has_symbols ? dwfl_module_getsymtab(binary->module) : 0;
    binary->has_symbols = true;
    for (int i = 1; i < count; i++) {
        GElf_Sym entry;
        GElf_Addr start;
        const char *name = dwfl_module_getsym_info(binary->module, i, &entry, &start, NULL, NULL, NULL);
        binary->calls_python |= name && entry.st_shndx == SHN_UNDEF && text_starts_with(name, "Py");
        if (name && entry.st_size && GELF_ST_TYPE(entry.st_info) == STT_FUNC && entry.st_shndx != SHN_UNDEF)
            VEC_PUSH(&binary->symbols,
                     (struct symbol){start, entry.st_size, name, GELF_ST_BIND(entry.st_info) != STB_LOCAL});
    }
    if (count > 0 && binary->symbols.count)
        qsort(binary->symbols.items, binary->symbols.count, sizeof(struct symbol), by_address);
}

bool symbols_calls_python(struct symbols *symbols, const char *path) {
    struct binary *binary = open_binary(symbols, path);
    read_symbols(binary);
    return binary->calls_python;
}

// Only a symbol that covers the address: in a stripped file the nearest one is usually wrong.
static const char *symbol_at(struct binary *binary, uint64_t offset) {
    read_symbols(binary);
    size_t low = 0, high = binary->symbols.count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (binary->symbols.items[middle].start <= offset)
            low = middle + 1;
        else
            high = middle;
    }
    const struct symbol *symbol = low ? &binary->symbols.items[low - 1] : NULL;
    return symbol && offset - symbol->start < symbol->size ? symbol->name : NULL;
}

// From the units themselves, since clang writes no .debug_aranges.
static Dwarf_Die *unit_at(struct binary *binary, uint64_t offset) {
    Dwarf_Addr bias, base, start, end;
    Dwarf *dwarf = binary->module && !binary->has_units ? dwfl_module_getdwarf(binary->module, &bias) : NULL;
    Dwarf_Die unit;
    binary->has_units = true;
    for (Dwarf_CU *next = NULL; dwarf && dwarf_get_units(dwarf, next, &next, NULL, NULL, &unit, NULL) == 0;)
        for (ptrdiff_t at = 0; (at = dwarf_ranges(&unit, at, &base, &start, &end)) > 0;)
            if (start)
                VEC_PUSH(&binary->units, (struct unit_range){start, end, unit});
    VEC_EACH (range, &binary->units)
        if (range->start <= offset && offset < range->end)
            return &range->unit;
    return NULL;
}

typedef VEC(Dwarf_Die) scopes;

// Collects the function that holds the address, and those inlined into it, outermost first.
static bool find_scopes(Dwarf_Die *parent, uint64_t offset, scopes *found, int depth) {
    Dwarf_Die child;
    for (int more = depth < 200 ? dwarf_child(parent, &child) : 1; more == 0;
         more = dwarf_siblingof(&child, &child)) {
        int tag = dwarf_tag(&child);
        bool is_function = tag == DW_TAG_subprogram || tag == DW_TAG_inlined_subroutine;
        if ((is_function || tag == DW_TAG_lexical_block) && dwarf_haspc(&child, offset) > 0) {
            if (is_function)
                VEC_PUSH(found, child);
            find_scopes(&child, offset, found, depth + 1);
            return true;
        }
        if ((tag == DW_TAG_namespace || tag == DW_TAG_module) &&
            find_scopes(&child, offset, found, depth + 1))
            return true;
    }
    return false;
}

static const char *name_of(Dwarf_Die *function) {
    static const int kinds[] = {DW_AT_linkage_name, DW_AT_MIPS_linkage_name, DW_AT_name};
    Dwarf_Attribute attribute;
    const char *name = NULL;
    for (size_t i = 0; !name && i < COUNT_OF(kinds); i++)
        name = dwarf_formstring(dwarf_attr_integrate(function, kinds[i], &attribute));
    return name;
}

static char *source_path(Dwarf_Die *unit, const char *file) {
    Dwarf_Attribute attribute;
    const char *folder = dwarf_formstring(dwarf_attr(unit, DW_AT_comp_dir, &attribute));
    return file && file[0] != '/' && folder && folder[0] == '/' ? text_format("%s/%s", folder, file)
                                                                : xstrdup(file);
}

static bool is_libc(const char *path) {
    return text_starts_with(path_name(path), "libc.so");
}

static void look_up(struct binary *binary, uint64_t offset, struct stack *frames) {
    // libc's lines say little, and unpacking its DWARF would take longer than most searches.
    Dwarf_Die *unit = is_libc(binary->path) ? NULL : unit_at(binary, offset);
    Dwarf_Line *row = unit ? dwarf_getsrc_die(unit, offset) : NULL;
    const char *file = row ? dwarf_linesrc(row, NULL, NULL) : NULL, *symbol = symbol_at(binary, offset);
    int line = 0;
    scopes found = {0};
    Dwarf_Files *files = NULL;
    if (row)
        dwarf_lineno(row, &line);
    if (unit && dwarf_getsrcfiles(unit, &files, NULL) == 0)
        find_scopes(unit, offset, &found, 0);
    for (size_t depth = found.count ? found.count : 1; depth--;) {
        Dwarf_Die *scope = found.count ? &found.items[depth] : NULL;
        const char *name = !depth && symbol ? symbol : scope ? name_of(scope) : NULL;
        VEC_PUSH(frames, (struct frame){.function = name ? function_name_of(name) : NULL,
                                        .file = unit ? source_path(unit, file) : NULL,
                                        .line = line,
                                        .inlined = depth > 0});
        Dwarf_Attribute attribute;
        Dwarf_Word call_file = 0, call_line = 0;
        if (depth && dwarf_formudata(dwarf_attr(scope, DW_AT_call_file, &attribute), &call_file) == 0)
            file = dwarf_filesrc(files, call_file, NULL, NULL);
        if (depth && dwarf_formudata(dwarf_attr(scope, DW_AT_call_line, &attribute), &call_line) == 0)
            line = (int)call_line;
    }
    VEC_FREE(&found);
}

void symbols_resolve(struct symbols *symbols, const char *path, uint64_t offset, struct stack *stack) {
    struct binary *binary = open_binary(symbols, path);
    size_t at = 0;
    while (at < binary->answers.count && binary->answers.items[at].offset != offset)
        at++;
    if (at == binary->answers.count) {
        VEC_PUSH(&binary->answers, (struct answer){.offset = offset});
        look_up(binary, offset, &binary->answers.items[at].frames);
    }
    VEC_EACH (frame, &binary->answers.items[at].frames)
        VEC_PUSH(stack, (struct frame){xstrdup(frame->function), xstrdup(path), xstrdup(frame->file),
                                       frame->line, offset, frame->inlined, false});
}

static void resolve_by_symbol(struct symbols *symbols, const char *path, uint64_t offset,
                              struct stack *stack) {
    const char *symbol = symbol_at(open_binary(symbols, path), offset);
    VEC_PUSH(stack,
             (struct frame){symbol ? function_name_of(symbol) : NULL, xstrdup(path), .offset = offset});
}

static const struct raw_module *module_holding(const struct channel *channel, uint64_t address) {
    for (uint32_t i = 0; i < channel->result.module_count && i < MAX_MODULES; i++)
        if (channel->modules[i].start <= address && address < channel->modules[i].end &&
            memchr(channel->modules[i].path, 0, sizeof channel->modules[i].path))
            return &channel->modules[i];
    return NULL;
}

void symbols_resolve_stack(struct symbols *symbols, const struct channel *channel,
                           const struct raw_stack *raw, size_t detailed, struct stack *stack) {
    uint32_t count = raw->native_count < MAX_NATIVE_FRAMES ? raw->native_count : MAX_NATIVE_FRAMES;
    for (uint32_t i = 0; i < count; i++) {
        uint64_t address = raw->native[i] & ~FRAME_INTERRUPTED;
        const struct raw_module *module = module_holding(channel, address);
        if (i + 1 < count && (raw->native[i + 1] & FRAME_INTERRUPTED))
            VEC_PUSH(stack, (struct frame){.signal = true});
        else if (!module)
            VEC_PUSH(stack, (struct frame){.offset = address});
        else if (!module->is_runtime && detailed)
            symbols_resolve(symbols, module->path, address - module->bias, stack);
        else if (!module->is_runtime)
            resolve_by_symbol(symbols, module->path, address - module->bias, stack);
        detailed -= detailed && module && !module->is_runtime && !is_libc(module->path);
    }
    // A stripped program's entry point has no symbol, and would pass for the target's code.
    struct frame *last = stack->count > 1 ? &stack->items[stack->count - 1] : NULL;
    if (last && !last->function && text_starts_with(last[-1].function, "__libc_start_main"))
        last->function = xstrdup("_start");
}

void symbols_complete(struct symbols *symbols, struct stack *stack) {
    struct stack completed = {0};
    VEC_EACH (frame, stack)
        if (frame->module && !text_starts_with(path_name(frame->module), "jostle-driver") &&
            !text_starts_with(path_name(frame->module), "libjostle-"))
            symbols_resolve(symbols, frame->module, frame->offset, &completed);
    stack_free(stack);
    *stack = completed;
}

static bool is_named(const struct symbol *symbol, const char *function) {
    const char *last = strrchr(function, ':');
    char *name = strstr(symbol->name, last ? last + 1 : function) ? function_name_of(symbol->name) : NULL;
    bool is_equal = text_equals(name, function);
    free(name);
    return is_equal;
}

uint64_t symbols_start_of(struct symbols *symbols, const char *path, const char *function) {
    struct binary *binary = open_binary(symbols, path);
    uint64_t start = 0;
    read_symbols(binary);
    VEC_EACH (symbol, &binary->symbols) {
        // A part that the compiler split off, such as f.cold, is not what a report means by f.
        if (!function || strchr(symbol->name, '.') || !is_named(symbol, function))
            continue;
        if (start && start != symbol->start)
            return 0;
        start = symbol->start;
    }
    return start;
}

size_t symbols_aim(struct symbols *symbols, const struct raw_module *module, const char *function,
                   struct aims *aims) {
    struct binary *binary = open_binary(symbols, module->path);
    size_t added = 0;
    read_symbols(binary);
    VEC_EACH (symbol, &binary->symbols) {
        if (aims->native_count < MAX_AIMS && is_named(symbol, function)) {
            aims->native[aims->native_count].start = (struct module_pc){module->id, (uint32_t)symbol->start};
            aims->native[aims->native_count++].size = (uint32_t)symbol->size;
            added++;
        }
    }
    return added;
}

void stack_from_python(const struct raw_stack *raw, struct stack *stack) {
    for (uint32_t i = 0; i < raw->python_count && i < MAX_PYTHON_FRAMES; i++) {
        const struct python_frame *frame = &raw->python[i];
        VEC_PUSH(stack,
                 (struct frame){.function = text_format("%.*s", (int)sizeof frame->function, frame->function),
                                .file = text_format("%.*s", (int)sizeof frame->file, frame->file),
                                .line = frame->line > 0 ? frame->line : 0});
    }
}
