#include "runtime/heap/lent.h"

#include "runtime/heap/block.h"
#include "runtime/record/failure.h"

#include <sys/auxv.h>
#include <sys/mman.h>

// As the checking heap's poison, with a top half of its own.
#define POISON UINT64_C(0xDDDDDDDC400001DD)
enum { POISON_SLOT_SHIFT = 12, QUARANTINE_BYTES = 32 << 20 };

static struct {
    enum heap_mode mode;
    size_t oldest, newest, bytes;
    struct lent_block *blocks;
} lent = {.mode = HEAP_REUSE};

void lent_begin_run(enum heap_mode mode) {
    lent.mode = runtime_is_first_world() ? HEAP_REUSE : mode;
}

bool lent_is_wanted(void) {
    return lent.mode != HEAP_REUSE &&
           (lent.blocks || (lent.blocks = reserve_pages(MAX_QUARANTINE * sizeof *lent.blocks)));
}

bool lent_wants_pages(void) {
    // Where pages are larger, closing one would close other blocks too.
    return lent.mode == HEAP_GUARD && getauxval(AT_PAGESZ) == LENT_PAGE_SIZE;
}

size_t lent_count(void) {
    return lent.newest - lent.oldest;
}

static struct lent_block *block_in(size_t slot) {
    return &lent.blocks[slot % MAX_QUARANTINE];
}

static uintptr_t page_of(uintptr_t address) {
    return address & -(uintptr_t)LENT_PAGE_SIZE;
}

static uint64_t expected_word(size_t slot, size_t index) {
    const struct readable_words *readable = block_in(slot)->readable;
    return readable && index - readable->first < readable->count
               ? readable->values[index - readable->first]
               : POISON | (uint64_t)(slot % MAX_QUARANTINE) << POISON_SLOT_SHIFT;
}

static void open_page(struct lent_block *block) {
    if (block->has_own_page)
        SYS(mprotect, page_of((uintptr_t)block->start), LENT_PAGE_SIZE, PROT_READ | PROT_WRITE);
    block->has_own_page = false;
}

static void check_poison(size_t slot) {
    const struct lent_block *block = block_in(slot);
    for (size_t i = 0; !block->has_own_page && i < block->size / 8; i++)
        if (((const uint64_t *)block->start)[i] != expected_word(slot, i)) {
            block_blame(block->serial, block->size, (int64_t)i * 8);
            if (block->readable && i - block->readable->first < block->readable->count)
                failure_here(KIND_HEAP_USE_AFTER_FREE,
                             "the reference count or lock of a freed object was changed");
            failure_here(KIND_HEAP_USE_AFTER_FREE, "a freed block of %ld bytes was written to at offset %ld",
                         (long)block->size, (long)i * 8);
        }
}

void lent_hold(struct lent_block block) {
    size_t slot = lent.newest++;
    block_note_freed(block.serial);
    *block_in(slot) = block;
    for (size_t i = 0; i < block.size / 8; i++)
        ((uint64_t *)block.start)[i] = expected_word(slot, i);
    if (block.has_own_page)
        block_in(slot)->has_own_page =
            SYS(mprotect, page_of((uintptr_t)block.start), LENT_PAGE_SIZE, PROT_NONE) == 0;
    lent.bytes += block.size;
    size_t most = lent.mode == HEAP_GUARD ? MAX_GUARDED_BLOCKS : MAX_QUARANTINE;
    while (lent_count() >= most || lent.bytes > QUARANTINE_BYTES) {
        count_loss(LIMIT_QUARANTINE, 1);
        check_poison(lent.oldest);
        struct lent_block *released = block_in(lent.oldest++);
        open_page(released);
        lent.bytes -= released->size;
        released->give_back(released);
    }
}

void lent_check(void) {
    for (size_t slot = lent.oldest; slot < lent.newest; slot++)
        check_poison(slot);
}

static struct lent_block *block_on_page_of(uintptr_t address) {
    for (size_t slot = lent.newest; slot-- > lent.oldest;)
        if (block_in(slot)->has_own_page && page_of((uintptr_t)block_in(slot)->start) == page_of(address))
            return block_in(slot);
    return NULL;
}

bool lent_allow_access(uintptr_t address) {
    struct lent_block *block = block_on_page_of(address);
    if (block)
        open_page(block);
    return block;
}

void lent_blame_fault(const ucontext_t *context, uintptr_t address, bool wild) {
    const struct lent_block *block = block_on_page_of(address);
    if (block) {
        long offset = (long)(address - (uintptr_t)block->start);
        block_blame(block->serial, block->size, offset);
        failure_at(context, KIND_HEAP_USE_AFTER_FREE, "access at offset %ld of a freed block of %ld bytes",
                   offset, (long)block->size);
    }
    // An object's destructor may have left the poison of its parts in other registers.
    for (int i = 0; wild && lent.blocks && i < MACHINE_REGISTERS; i++) {
        uint64_t value = (uint64_t)MACHINE_REGISTER(context, i);
        if (value >> 28 == POISON >> 28 && (!block || !block->readable))
            block = block_in(value >> POISON_SLOT_SHIFT);
    }
    if (block) {
        block_blame(block->serial, block->size, -1);
        failure_at(context, KIND_HEAP_USE_AFTER_FREE,
                   "access through a pointer that was read from freed memory");
    }
}
