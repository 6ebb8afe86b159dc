#include "runtime/calls/owners.h"

#include "runtime/base/proc.h"
#include "runtime/heap/allocator.h"

enum {
    LINE = 64,
    // A small block is listed under each stretch of memory that it overlaps. Large ones share one list.
    STRETCH = 1024,
    LARGE_BLOCK = 4 * STRETCH,
    LISTS = 1 << 12,
    MOST_MAPPINGS = 4096,
    MAPS_BYTES = 4 << 20,
};

struct block {
    uintptr_t start, end;
    uint64_t name;    // 0 unless it is the subject's
    uint32_t earlier; // in its list
};

static struct {
    enum memory_owner owner;
    uint32_t mapping_count, block_count, latest_large;
    uint32_t latest[LISTS];
    uint16_t sized_alike[1024];
    struct mapping {
        uintptr_t start, end;
    } mappings[MOST_MAPPINGS];
    struct block blocks[MAX_OWNED_BLOCKS]; // Number 0 is not used.
} *owners;

static uintptr_t take_hex(const char **at) {
    uintptr_t number = 0;
    for (char digit; (digit = *(*at)++) && digit != '-' && digit != ' ';)
        number = number << 4 | (uintptr_t)(digit <= '9' ? digit - '0' : digit - 'a' + 10);
    return number;
}

// What is mapped later, such as a thread's stack, is the run's own. What cannot be written cannot be raced
// on.
static void read_mappings(void) {
    char *maps = reserve_pages(MAPS_BYTES);
    if (!maps)
        return;
    proc_read("/proc/self/maps", maps, MAPS_BYTES);
    for (const char *at = maps; *at && owners->mapping_count < MOST_MAPPINGS; at += *at == '\n') {
        uintptr_t start = take_hex(&at), end = take_hex(&at);
        if (text_has_prefix(at, "rw"))
            owners->mappings[owners->mapping_count++] = (struct mapping){start, end};
        while (*at && *at != '\n')
            at++;
    }
}

bool owners_was_mapped(uintptr_t address, size_t size) {
    uint32_t low = 0, high = owners->mapping_count;
    while (low < high) {
        uint32_t middle = (low + high) / 2;
        if (owners->mappings[middle].end <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low < owners->mapping_count && owners->mappings[low].start <= address &&
           address + size <= owners->mappings[low].end;
}

static void list(uint32_t *latest, struct block block) {
    count_loss(LIMIT_OWNED_BLOCKS, owners->block_count + 1 == MAX_OWNED_BLOCKS);
    if (owners->block_count + 1 == MAX_OWNED_BLOCKS)
        return;
    block.earlier = *latest;
    owners->blocks[ *latest = ++owners->block_count] = block;
}

static uint32_t *list_of(uintptr_t address) {
    return &owners->latest[hash_word(address / STRETCH) % LISTS];
}

// A block is named by its size and its place among those of that size, so that one more allocation in some
// run renames few others.
static void note_block(const void *memory, size_t size) {
    struct block block = {(uintptr_t)memory, (uintptr_t)memory + size};
    if (owners->owner == OWNED_BY_SUBJECT)
        block.name = hash_pair(size, owners->sized_alike[size % LENGTH_OF(owners->sized_alike)]++) | 1;
    if (size > LARGE_BLOCK)
        list(&owners->latest_large, block);
    for (uintptr_t at = block.start & -(uintptr_t)STRETCH; size <= LARGE_BLOCK && at < block.end;
         at += STRETCH)
        list(list_of(at), block);
}

void owners_assign(enum memory_owner owner) {
    if (!owners) {
        if (!(owners = reserve_pages(sizeof *owners)))
            runtime_give_up("cannot trace a call: the system is out of memory");
        read_mappings();
    }
    owners->owner = owner;
    allocator_observer = note_block;
}

static uint32_t newest_block_at(uint32_t index, uintptr_t address) {
    while (index && (address < owners->blocks[index].start || address >= owners->blocks[index].end))
        index = owners->blocks[index].earlier;
    return index;
}

struct owned_region owners_region_at(uintptr_t address) {
    if (!owners)
        return (struct owned_region){OWNED_BY_CALL};
    uint32_t small = newest_block_at(*list_of(address), address),
             large = newest_block_at(owners->latest_large, address);
    const struct block *block = &owners->blocks[small > large ? small : large];
    if (block->name)
        return (struct owned_region){OWNED_BY_SUBJECT, block->name, block->start, block->end};
    if (block->end || !owners_was_mapped(address, 1))
        return (struct owned_region){OWNED_BY_CALL};
    uintptr_t line = address & -(uintptr_t)LINE;
    return (struct owned_region){OWNED_BY_PROCESS, line, line, line + LINE};
}
