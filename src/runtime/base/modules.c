#include "runtime/base/modules.h"

#include <fcntl.h>
#include <gnu/libc-version.h>
#include <sys/auxv.h>

enum { CAPACITY = 4 * MAX_MODULES };

static struct {
    atomic_int lock;
    size_t count;
    struct known {
        struct module module;
        const struct link_map *map;
        bool loaded;
    } known[CAPACITY];
    const struct module *libc, *loader;
    char program[512];
} table;

bool module_holds(const struct module *module, uintptr_t address) {
    return address - module->start < module->end - module->start;
}

static bool read_segment(const struct module *module, size_t index, ElfW(Phdr) * segment) {
    return read_safely(segment, (uintptr_t)&module->segments[index], sizeof *segment);
}

struct segment module_segment_at(const struct module *module, uintptr_t address, unsigned flags) {
    ElfW(Phdr) segment;
    for (size_t i = 0; i < module->segment_count && read_segment(module, i, &segment); i++) {
        uintptr_t start = module->bias + segment.p_vaddr;
        if (segment.p_type == PT_LOAD && (segment.p_flags & flags) == flags &&
            address - start < segment.p_memsz)
            return (struct segment){start, start + segment.p_memsz};
    }
    return (struct segment){0};
}

bool modules_have_focus(void) {
    return runtime.channel->settings.focus[0][0];
}

// Notes hold the build ID. Without one, the code itself has to tell two builds apart.
static uint32_t identify(const ElfW(Phdr) * segments, size_t count, uintptr_t bias) {
    for (int pass = 0; pass < 2; pass++)
        for (size_t i = 0; i < count; i++) {
            const uint32_t *word = (const void *)(bias + segments[i].p_vaddr),
                           *end = word + segments[i].p_filesz / 4;
            if (pass ? segments[i].p_type != PT_LOAD || !(segments[i].p_flags & PF_X)
                     : segments[i].p_type != PT_NOTE)
                continue;
            while (!pass && word + 3 < end && word[2] != NT_GNU_BUILD_ID)
                word += 3 + (word[0] + 3) / 4 + (word[1] + 3) / 4;
            uint64_t hash = segments[i].p_filesz;
            for (const uint32_t *at = word; at < end && at < word + 4096; at++)
                hash = hash_pair(hash, *at);
            if (word + 3 < end)
                return (uint32_t)hash | 1;
        }
    return 1;
}

static bool describes(const struct module *module, const struct link_map *map) {
    ElfW(Phdr) segment;
    for (size_t i = 0; i < module->segment_count && read_segment(module, i, &segment); i++)
        if (segment.p_type == PT_DYNAMIC)
            return map->l_addr + segment.p_vaddr == (uintptr_t)map->l_ld;
    return false;
}

static bool find_library_segments(struct module *module, const struct link_map *map) {
    ElfW(Ehdr) header;
    if (!read_safely(&header, map->l_addr, sizeof header) || !text_has_prefix((char *)header.e_ident, ELFMAG))
        return false;
    module->segments = (const void *)(map->l_addr + header.e_phoff);
    module->segment_count = header.e_phnum;
    if (describes(module, map))
        return true;
    // A rewritten library may have its table of segments at the end of the file, which is loaded elsewhere.
    size_t size = header.e_phnum * sizeof *module->segments;
    long file = SYS(openat, AT_FDCWD, map->l_name, O_RDONLY | O_CLOEXEC);
    module->segments = reserve_pages(size);
    SYS(pread64, file, module->segments, size, header.e_phoff);
    SYS(close, file);
    return describes(module, map);
}

static bool measure(struct module *module, const struct link_map *map, bool is_program) {
    *module = (struct module){.start = UINTPTR_MAX,
                              .bias = map->l_addr,
                              .segments = (const void *)getauxval(AT_PHDR),
                              .segment_count = getauxval(AT_PHNUM)};
    if (!is_program && !find_library_segments(module, map))
        return false;
    const ElfW(Phdr) *segments = module->segments;
    size_t count = module->segment_count;
    for (size_t i = 0; i < count; i++) {
        uintptr_t start = map->l_addr + segments[i].p_vaddr, end = start + segments[i].p_memsz;
        if (segments[i].p_type != PT_LOAD)
            continue;
        module->start = start < module->start ? start : module->start;
        module->end = end > module->end ? end : module->end;
    }
    module->id = identify(segments, count, map->l_addr);
    return module->end;
}

static void add(const struct link_map *map, bool is_program) {
    struct module *module = &table.known[table.count].module;
    count_loss(LIMIT_MODULES, table.count == CAPACITY);
    if (table.count == CAPACITY || !measure(module, map, is_program))
        return;
    if (is_program)
        SYS(readlinkat, AT_FDCWD, "/proc/self/exe", table.program, sizeof table.program - 1);
    module->path = is_program ? table.program : map->l_name;
    module->is_runtime = !IS_HOSTED && module_holds(module, (uintptr_t)add);
    if (module_holds(module, (uintptr_t)gnu_get_libc_version()))
        table.libc = module;
    if (module->start == getauxval(AT_BASE))
        table.loader = module;
    static const char *const system[] = {"linux-vdso", "/libpthread.",  "/libdl.",
                                         "/libgcc_s.", "/libclang_rt.", "/libasan.",
                                         "/libtsan.",  "/libubsan.",    "/lib/jostle/bundled/"};
    module->is_system = module == table.libc || module == table.loader;
    for (size_t i = 0; i < LENGTH_OF(system); i++)
        module->is_system |= text_find(module->path, system[i]) != NULL;
    RUN_HOOKS(on_module, module);
    module->in_focus |= IS_HOSTED && is_program;
    table.known[table.count].map = map;
    table.known[table.count++].loaded = true;
}

bool modules_refresh(void) {
    if (atomic_exchange(&table.lock, 1))
        return false;
    bool changed = false;
    size_t known = table.count;
    size_t next = 0; // The list keeps its order, so one pass lines it up with the table.
    for (const struct link_map *map = _r_debug.r_map; map; map = map->l_next) {
        size_t at = next;
        while (at < table.count && !(table.known[at].loaded && table.known[at].map == map &&
                                     table.known[at].module.bias == map->l_addr))
            at++;
        if (at == table.count)
            add(map, map == _r_debug.r_map);
        if (at == table.count)
            continue;
        for (; next < at; next++) {
            changed |= table.known[next].loaded;
            table.known[next].loaded = false;
        }
        next = at + 1;
    }
    for (; next < table.count; next++) {
        changed |= table.known[next].loaded;
        table.known[next].loaded = false;
    }
    spin_unlock(&table.lock);
    return changed || table.count > known;
}

const struct module *module_at(uintptr_t address) {
    do
        for (size_t i = 0; i < table.count; i++)
            if (table.known[i].loaded && module_holds(&table.known[i].module, address))
                return &table.known[i].module;
    while (modules_refresh());
    return NULL;
}

const struct module *module_named(uint32_t id) {
    for (size_t i = 0; i < table.count; i++)
        if (table.known[i].loaded && table.known[i].module.id == id)
            return &table.known[i].module;
    return NULL;
}

bool is_interpreter_module(const struct module *module) {
    return module && module->id == runtime.channel->abilities.interpreter_module;
}

bool is_libc_code(uintptr_t address) {
    return (table.libc && module_holds(table.libc, address)) ||
           (table.loader && module_holds(table.loader, address));
}

bool is_runtime_code(uintptr_t address) {
#ifdef RUNTIME_IS_HOSTED
    EXPORT extern const char __start_jostle_text[], __stop_jostle_text[];
    return address >= (uintptr_t)__start_jostle_text && address < (uintptr_t)__stop_jostle_text;
#else
    const struct module *module = module_at(address);
    return module && module->is_runtime;
#endif
}

void modules_publish(void) {
    modules_refresh();
    uint32_t count = 0;
    for (size_t i = 0; i < table.count; i++) {
        const struct module *module = &table.known[i].module;
        count_loss(LIMIT_MODULES, table.known[i].loaded && count == MAX_MODULES);
        if (!table.known[i].loaded || count == MAX_MODULES)
            continue;
        struct raw_module *raw = &runtime.channel->modules[count++];
        raw->start = module->start, raw->end = module->end, raw->bias = module->bias;
        raw->id = module->id, raw->is_runtime = module->is_runtime;
        text_copy(raw->path, sizeof raw->path, module->path);
    }
    runtime.result->module_count = count;
}
