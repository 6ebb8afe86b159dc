#include "runtime/process/huge_pages.h"

#include "runtime/base/base.h"
#include "runtime/base/proc.h"

enum {
    PAGE = 4096,
    PAGES_IN_HUGE = HUGE_PAGE / PAGE,
    LARGE_KIB = 32 << 10, // For a process of this size the copying pays at once.
    MANY_RUNS = 50,       // For a smaller one it pays only in a search that has gone on for this long.
    MOST_EMPTY = 4, // After this many empty huge pages in a row, the rest of a mapping is taken to be unused.
    COLLAPSE = 25,  // MADV_COLLAPSE, of Linux 6.1
};

static size_t resident_pages(uintptr_t start) {
    uint8_t is_resident[PAGES_IN_HUGE] = {0};
    size_t count = 0;
    SYS(mincore, start, HUGE_PAGE, is_resident);
    for (size_t i = 0; i < PAGES_IN_HUGE; i++)
        count += is_resident[i] & 1;
    return count;
}

static void gather_in(uintptr_t start, uintptr_t end) {
    int empty = 0;
    for (start += -start % HUGE_PAGE; start + HUGE_PAGE <= end && empty < MOST_EMPTY; start += HUGE_PAGE) {
        size_t count = resident_pages(start);
        empty = count ? 0 : empty + 1;
        if (count >= PAGES_IN_HUGE / 4)
            SYS(madvise, start, HUGE_PAGE, COLLAPSE);
    }
}

static uintptr_t take_hex(const char **text) {
    uintptr_t number = 0;
    for (; **text != '-' && **text != ' '; ++*text)
        number = number * 16 + (uintptr_t)(**text <= '9' ? **text - '0' : **text - 'a' + 10);
    ++*text;
    return number;
}

static bool is_large(void) {
    char status[2048];
    proc_read("/proc/self/status", status, sizeof status);
    const char *anonymous = text_find(status, "RssAnon:");
    return anonymous && proc_first_number(anonymous) >= LARGE_KIB;
}

void gather_huge_pages(uint64_t runs) {
    enum { MAPS_SIZE = 4 << 20 };
    char *maps = runs == MANY_RUNS || (runs == 1 && is_large()) ? reserve_pages(MAPS_SIZE) : NULL;
    if (!maps)
        return;
    proc_read("/proc/self/maps", maps, MAPS_SIZE);
    for (const char *line = maps, *next; (next = text_find(line, "\n")); line = next + 1) {
        uintptr_t start = take_hex(&line), end = take_hex(&line);
        if (text_has_prefix(line, "rw-p 00000000 00:00 0 "))
            gather_in(start, end);
    }
    SYS(munmap, maps, MAPS_SIZE);
}
