#include "runtime/heap/block.h"
#include "runtime/record/failure.h"

#include <sys/auxv.h>
#include <sys/mman.h>

// MAX_GUARDED_BLOCKS may be live at once, since each costs two of the kernel's 65,530 mappings. This many may
// ever be made.
enum { MOST_BLOCKS = 200000 };
#define REGION_SIZE ((size_t)16 << 30)
#define LARGEST ((size_t)64 << 20)

struct guarded_block {
    char *pages, *start;
    size_t size, mapped;
    uint32_t serial;
    bool live;
};

static struct {
    char *region, *next;
    struct guarded_block *blocks; // in order of address
    size_t count, live, page;
} guard;

bool guard_owns(const void *block) {
    return guard.region && (uintptr_t)block - (uintptr_t)guard.region < REGION_SIZE;
}

static bool start(void) {
    long region = SYS(mmap, 0, REGION_SIZE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1);
    if (region < 0 || !(guard.blocks = reserve_pages(MOST_BLOCKS * sizeof *guard.blocks)))
        return false;
    guard.page = getauxval(AT_PAGESZ);
    guard.region = (char *)region;
    guard.next = guard.region + guard.page;
    return true;
}

void *guard_allocate(size_t size, size_t alignment) {
    if ((!guard.region && !start()) || size > LARGEST || alignment > guard.page ||
        guard.live == MAX_GUARDED_BLOCKS || guard.count == MOST_BLOCKS)
        return NULL;
    size_t padded = ((size ? size : 1) + alignment - 1) & -alignment,
           mapped = (padded + guard.page - 1) & -guard.page;
    if (!guard_owns(guard.next + mapped + guard.page) ||
        SYS(mprotect, guard.next, mapped, PROT_READ | PROT_WRITE) < 0)
        return NULL;
    struct guarded_block *block = &guard.blocks[guard.count++];
    char *start = guard.next + mapped - padded;
    *block = (struct guarded_block){guard.next, start, size, mapped, block_new_serial(start, size), true};
    fill_bytes(block->start + size, CANARY_BYTE, padded - size);
    guard.next += mapped + guard.page;
    guard.live++;
    return block->start;
}

// The block whose pages, or whose guard page, hold the address.
static struct guarded_block *block_around(const void *address) {
    size_t low = 0, high = guard.count;
    while (high - low > 1) {
        size_t middle = (low + high) / 2;
        *(guard.blocks[middle].pages <= (const char *)address ? &low : &high) = middle;
    }
    return &guard.blocks[low];
}

size_t guard_size_of(const void *block) {
    return block_around(block)->size;
}

void guard_free(void *address) {
    struct guarded_block *block = block_around(address);
    if (!block->live || block->start != address) {
        block_blame(block->serial, block->size, (char *)address - block->start);
        if (block->start == address)
            failure_here(KIND_DOUBLE_FREE, "a block of %ld bytes was freed twice", (long)block->size);
        failure_here(KIND_INVALID_FREE, "free of a pointer into the middle of a block");
    }
    for (const char *at = block->start + block->size; at < block->pages + block->mapped; at++)
        if ((uint8_t)*at != CANARY_BYTE) {
            block_blame(block->serial, block->size, at - block->start);
            failure_here(KIND_HEAP_BUFFER_OVERFLOW, "a block of %ld bytes was written past its end",
                         (long)block->size);
        }
    block_note_freed(block->serial);
    block->live = false;
    guard.live--;
    SYS(mmap, block->pages, block->mapped, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED,
        -1);
}

void guard_blame_fault(const ucontext_t *context, uintptr_t address) {
    if (!guard_owns((void *)address) || !guard.count || address >= (uintptr_t)guard.next)
        return;
    const struct guarded_block *block = block_around((void *)address);
    long offset = (long)(address - (uintptr_t)block->start);
    block_blame(block->serial, block->size, offset);
    if (block->live)
        failure_at(context, KIND_HEAP_BUFFER_OVERFLOW, "access at offset %ld of a block of %ld bytes", offset,
                   (long)block->size);
    failure_at(context, KIND_HEAP_USE_AFTER_FREE, "access at offset %ld of a freed block of %ld bytes",
               offset, (long)block->size);
}
