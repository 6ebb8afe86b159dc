#include "runtime/trace/shadow.h"

#include "runtime/trace/trace.h"

enum { CELLS = 512, ARENA_SIZE = 128 << 20, SPARE_ROOM = 1 << 20 };

struct table {
    struct cell cells[CELLS];
    struct table *below[]; // one for each cell, except at level 0
};

static struct {
    char *arena;
    size_t used;
    struct table *root;
    struct recent {
        uintptr_t page; // 1 + its number
        struct table *words;
    } recent[64];
} shadow;

static struct table *new_table(int level) {
    struct table *table = (struct table *)(shadow.arena + shadow.used);
    shadow.used += sizeof *table + (level ? CELLS * sizeof(struct table *) : 0);
    return table;
}

static size_t index_of(uintptr_t address, int level) {
    return address >> (3 + 9 * level) & (CELLS - 1);
}

bool shadow_start(void) {
    shadow.arena = trace_reserve(ARENA_SIZE + SPARE_ROOM);
    shadow.root = shadow.arena ? new_table(SHADOW_LEVELS - 1) : NULL;
    return shadow.arena;
}

bool shadow_is_full(void) {
    return shadow.used >= ARENA_SIZE;
}

unsigned shadow_percent_used(void) {
    return (unsigned)(shadow.used * 100 / ARENA_SIZE);
}

void shadow_clear(void) {
    fill_bytes(shadow.arena, 0, shadow.used);
    fill_bytes(shadow.recent, 0, sizeof shadow.recent);
    shadow.used = 0;
    shadow.root = new_table(SHADOW_LEVELS - 1);
}

static struct table *table_for(uintptr_t address, int level) {
    struct table *table = shadow.root;
    for (int above = SHADOW_LEVELS - 1; above > level; above--) {
        struct table **below = &table->below[index_of(address, above)];
        table = *below ? *below : (*below = new_table(above - 1));
    }
    return table;
}

struct cell *shadow_cell(uintptr_t address, int level) {
    if (level)
        return &table_for(address, level)->cells[index_of(address, level)];
    uintptr_t page = address / shadow_cell_size(1) + 1;
    struct recent *recent = &shadow.recent[page % LENGTH_OF(shadow.recent)];
    if (recent->page != page)
        *recent = (struct recent){page, table_for(address, 0)};
    return &recent->words->cells[index_of(address, 0)];
}

struct walk {
    int lowest;
    shadow_visitor *visit;
    void *context;
};

// NOLINTNEXTLINE(misc-no-recursion): it is as deep as the tree
static void walk_table(struct table *table, int level, uintptr_t start, uintptr_t end,
                       const struct walk *walk) {
    for (uintptr_t next; start < end; start = next) {
        size_t index = index_of(start, level);
        next = (start | (shadow_cell_size(level) - 1)) + 1;
        if (table->cells[index].owner)
            walk->visit(&table->cells[index], level, walk->context);
        if (level > walk->lowest && table->below[index])
            walk_table(table->below[index], level - 1, start, next < end ? next : end, walk);
    }
}

void shadow_each(uintptr_t start, uintptr_t end, int lowest, shadow_visitor *visit, void *context) {
    walk_table(shadow.root, SHADOW_LEVELS - 1, start, end, &(struct walk){lowest, visit, context});
}
