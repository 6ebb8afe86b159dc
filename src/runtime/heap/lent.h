// Checks blocks that the checking heap cannot serve, because their owner insists on an allocator of its own.
// The owner lends each freed block to the quarantine here, and gets it back when the quarantine is full.
#pragma once

#include "runtime/base/base.h"

enum { LENT_PAGE_SIZE = 4096 };

// Words of a freed block that its owner may still read. They hold `values` in place of the poison.
struct readable_words {
    uint8_t first, count;
    uint64_t values[3];
};

struct lent_block {
    char *start;
    size_t size;
    uint32_t serial;
    bool has_own_page; // Nothing else lies on its page, which can thus be made unreadable.
    const struct readable_words *readable; // or NULL
    void (*give_back)(const struct lent_block *block);
};

// Whether freed blocks are held back in this run, and whether new ones should get a page each.
bool lent_is_wanted(void);
bool lent_wants_pages(void);
// For the thread that has the turn.
void lent_hold(struct lent_block block);
size_t lent_count(void);

// For the checking heap, whose functions of the same names these complete.
void lent_begin_run(enum heap_mode mode);
void lent_check(void);
void lent_blame_fault(const ucontext_t *context, uintptr_t address, bool wild);
// Lets the faulting code read the block after all, if the address is in one that is held. Writes still show.
bool lent_allow_access(uintptr_t address);
