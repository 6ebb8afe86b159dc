// A cell for each part of memory that a trace has seen, in a tree like the processor's page tables. A cell of
// level 0 stands for a word, and one of the next level for 512 times as much, so a range of any length fits
// in a few cells.
#pragma once

#include "runtime/base/base.h"

enum { SHADOW_LEVELS = 5 };
_Static_assert(3 + 9 * SHADOW_LEVELS >= MACHINE_ADDRESS_BITS, "the tree has a cell for every address");

// All zeros is a cell that nobody has touched.
struct cell {
    uint32_t latest; // access, at the head of its history
    uint16_t owner;  // 1 + the thread that touched it last
    uint8_t kept;    // accesses since it changed owners
    bool is_shared : 1, is_written : 1, is_touched_without_gil : 1;
    bool is_under_range : 1; // Another thread's range, in a cell above, covers it.
    bool has_checked_write : 1;
};

static inline uintptr_t shadow_cell_size(int level) {
    return (uintptr_t)8 << 9 * level;
}

bool shadow_start(void);
// Until then there is room for the cells of any one access.
bool shadow_is_full(void);
unsigned shadow_percent_used(void);
void shadow_clear(void);
// Makes the cell if need be.
struct cell *shadow_cell(uintptr_t address, int level);
// Calls `visit` for each touched cell, of level `lowest` or more, that overlaps the range.
typedef void shadow_visitor(struct cell *cell, int level, void *context);
void shadow_each(uintptr_t start, uintptr_t end, int lowest, shadow_visitor *visit, void *context);
