// Zydis calls memset and memcpy, which in the TSan driver are interceptors that take TSan's own locks. A
// trace translates TSan's code too, perhaps while it holds them. So the decoder's calls go straight to libc.
#include "runtime/base/base.h"

#include <Zydis/Zydis.h>
#include <dlfcn.h>
#include <link.h>
#include <sys/mman.h>

__attribute__((weak, visibility("default"))) void __tsan_acquire(void *address);

static uintptr_t dynamic_entry(const struct link_map *map, ElfW(Sxword) tag) {
    for (const ElfW(Dyn) *entry = map->l_ld; entry->d_tag; entry++)
        if (entry->d_tag == tag)
            return entry->d_un.d_val;
    return 0;
}

static void rebind(const struct link_map *map, ElfW(Sxword) table, ElfW(Sxword) table_size) {
    const ElfW(Rela) *imports = (const ElfW(Rela) *)dynamic_entry(map, table);
    const ElfW(Sym) *symbols = (const ElfW(Sym) *)dynamic_entry(map, DT_SYMTAB);
    const char *names = (const char *)dynamic_entry(map, DT_STRTAB);
    for (size_t i = 0; imports && symbols && names && i < dynamic_entry(map, table_size) / sizeof *imports;
         i++) {
        const char *name = names + symbols[ELF64_R_SYM(imports[i].r_info)].st_name;
        uintptr_t slot = map->l_addr + imports[i].r_offset;
        if ((text_is(name, "memset") || text_is(name, "memcpy")) &&
            SYS(mprotect, slot - slot % 4096, 4096, PROT_READ | PROT_WRITE) == 0)
            *(void **)slot = dlsym(RTLD_NEXT, name);
    }
}

static void bypass_interceptors(void) {
    Dl_info unused;
    struct link_map *map;
    if (!__tsan_acquire || !dladdr1((void *)ZydisDecoderInit, &unused, (void **)&map, RTLD_DL_LINKMAP))
        return;
    rebind(map, DT_JMPREL, DT_PLTRELSZ);
    rebind(map, DT_RELA, DT_RELASZ); // where -fno-plt puts them
}
REGISTER(on_start, bypass_interceptors);
