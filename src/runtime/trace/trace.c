#include "runtime/trace/trace.h"

#include <sys/mman.h>

enum { HUGE_PAGE = 2 << 20 };

struct traced_instruction *traced_instructions;

void *trace_reserve(size_t size) {
    char *pages = reserve_pages(size + HUGE_PAGE);
    if (!pages)
        return NULL;
    pages += -(uintptr_t)pages % HUGE_PAGE;
    SYS(madvise, pages, size, MADV_HUGEPAGE);
    return pages;
}

// The code cache acts on calls to these two. Their bodies differ so that they are not merged.
__attribute__((noinline)) void trace_note_fresh(const void *start, size_t size) {
    __asm__ volatile("nop" : : "r"(start), "r"(size));
}

__attribute__((noinline)) void trace_note_write(const void *start, size_t size) {
    __asm__ volatile("" : : "r"(start), "r"(size));
}

void trace_finish(void) {
    if (runtime.tracing)
        conflicts_publish();
    runtime.tracing = false;
}
