#include "runtime/heap/heap.h"

#include "runtime/heap/block.h"
#include "runtime/heap/lent.h"
#include "runtime/record/failure.h"
#include "runtime/sched/repetition.h"
#include "runtime/sched/solitude.h"
#include "runtime/trace/trace.h"

#include <sys/mman.h>

#define REGION_SIZE ((size_t)256 << 30)
enum {
    ALIGNMENT = 16,
    CANARY_SIZE = 8,
    FINE_CLASSES = 64, // one for each 16 bytes; above them, four for each doubling
    CLASSES = FINE_CLASSES + 4 * 9,
    MOST_JUNK = 4096,
    QUARANTINE_BYTES = 32 << 20,
    PREFETCHED = 8, // The oldest blocks of the quarantine have long left the cache.
    ROUTINE_SLOTS = 1024,
    PREFAULT = 64 << 10,
};
enum state { LIVE = 0xA110, QUARANTINED = 0xDEAD, SPARE = 0xF4EE };

// As a pointer the poison is no address, and its middle bits give the block's place in the quarantine. Its
// low half is positive, or CPython 3.12 would take a freed object for an immortal one and leave it untouched.
#define POISON UINT64_C(0xDDDDDDDD400001DD)
#define POISON_SLOT_SHIFT 12

struct header {
    uint32_t size, serial, seal;
    uint16_t class, state;
};

static struct {
    atomic_int lock;
    enum heap_mode mode;
    char *region, *next, *faulted, *run_start;
    uint64_t live;
    size_t oldest, newest, quarantined_bytes, routine_frees;
    struct header *spare[CLASSES];
    struct header *quarantine[MAX_QUARANTINE];
} heap = {.mode = HEAP_REUSE}; // A quarantine during imports would only make each fork dearer.

static void lock(void) {
    if (this_thread)
        this_thread->inside++;
    spin_lock(&heap.lock);
}

static void unlock(void) {
    spin_unlock(&heap.lock);
    if (this_thread)
        this_thread->inside--;
}

static unsigned class_for(size_t size) {
    size_t last = size + CANARY_SIZE - 1;
    if (last < FINE_CLASSES * ALIGNMENT)
        return (unsigned)(last / ALIGNMENT);
    unsigned doubling = 63 - (unsigned)__builtin_clzl(last);
    return FINE_CLASSES + (doubling - 10) * 4 + (unsigned)(last >> (doubling - 2) & 3);
}

static size_t capacity_of(unsigned class) {
    return class < FINE_CLASSES
               ? (class + 1) * ALIGNMENT
               : (size_t)(5 + (class - FINE_CLASSES) % 4) << (8 + (class - FINE_CLASSES) / 4);
}

static uint32_t seal_of(const struct header *header) {
    return (uint32_t)hash_word((uintptr_t)header ^ (uint64_t)header->size << 32 ^ header->class);
}

static void set_size(struct header *header, size_t size) {
    header->size = (uint32_t)size;
    header->seal = seal_of(header);
    fill_bytes((char *)(header + 1) + size, CANARY_BYTE, CANARY_SIZE);
}

static struct header *carve(unsigned class) {
    if (!heap.region && !(heap.next = heap.faulted = heap.region = reserve_pages(REGION_SIZE)))
        return NULL;
    struct header *header = (struct header *)heap.next;
    char *end = heap.next + sizeof *header + capacity_of(class);
    if (end + PREFAULT > heap.region + REGION_SIZE)
        return NULL;
    if (end > heap.faulted) { // One call is much cheaper than a fault for each page.
        char *from =
            (char *)((uintptr_t)(heap.faulted > heap.next ? heap.faulted : heap.next) & -(uintptr_t)PREFAULT);
        heap.faulted = (char *)(((uintptr_t)end + PREFAULT - 1) & -(uintptr_t)PREFAULT);
        SYS(madvise, from, heap.faulted - from, 23 /* MADV_POPULATE_WRITE */);
    }
    heap.next = end;
    header->class = (uint16_t)class;
    return header;
}

static void *allocate_small(size_t size) {
    unsigned class = class_for(size);
    struct header *header = heap.spare[class];
    if (header) {
        struct header *next = *(struct header **)(header + 1);
        if (next && ((uintptr_t)next - (uintptr_t)heap.region >= (size_t)(heap.next - heap.region) ||
                     next->state != SPARE)) {
            block_blame(header->serial, header->size, 0);
            failure_here(KIND_HEAP_USE_AFTER_FREE, "a freed block of %ld bytes was written to",
                         (long)header->size);
        }
        heap.spare[class] = next;
    } else if (!(header = carve(class))) {
        return NULL;
    }
    header->state = LIVE;
    header->serial = block_new_serial(header + 1, size);
    set_size(header, size);
    return header + 1;
}

void *heap_allocate(size_t size, size_t alignment, bool zeroed) {
    lock();
    void *block =
        heap.mode == HEAP_GUARD ? guard_allocate(size, alignment > ALIGNMENT ? alignment : ALIGNMENT) : NULL;
    count_loss(LIMIT_GUARDED_BLOCKS, !block && heap.mode == HEAP_GUARD);
    if (!block && size <= MAX_CHECKED_BLOCK && alignment <= ALIGNMENT)
        block = allocate_small(size);
    count_loss(LIMIT_CHECKED_BLOCK, !block);
    heap.live += block != NULL;
    unlock();
    if (block)
        fill_bytes(block, zeroed ? 0 : JUNK_BYTE, zeroed || size < MOST_JUNK ? size : MOST_JUNK);
    return block;
}

bool heap_owns(const void *block) {
    return (heap.region && (uintptr_t)block - (uintptr_t)heap.region < REGION_SIZE) || guard_owns(block);
}

static void check_canary(const struct header *header) {
    const uint8_t *end = (const uint8_t *)(header + 1) + header->size;
    for (int i = 0; i < CANARY_SIZE; i++)
        if (end[i] != CANARY_BYTE) {
            block_blame(header->serial, header->size, header->size + i);
            failure_here(KIND_HEAP_BUFFER_OVERFLOW, "a block of %ld bytes was written past its end",
                         (long)header->size);
        }
}

// Walks the blocks of this run, up to the first damaged header.
static const struct header *next_block(const struct header *header) {
    const char *next = header ? (const char *)(header + 1) + capacity_of(header->class) : heap.run_start;
    return next && next < heap.next && ((const struct header *)next)->seal == seal_of((const void *)next)
               ? (const void *)next
               : NULL;
}

static void check_live_blocks(void) {
    for (const struct header *header = NULL; (header = next_block(header));)
        if (header->state == LIVE)
            check_canary(header);
}

static struct header *live_header(void *block) {
    struct header *header = (struct header *)block - 1;
    if ((uintptr_t)block % ALIGNMENT || (char *)header < heap.region || header->seal != seal_of(header)) {
        check_live_blocks(); // An overflow of the block before it explains most of these.
        failure_here(KIND_INVALID_FREE, "free of %#lx, which is not the start of an intact block",
                     (uintptr_t)block);
    }
    if (header->state != LIVE) {
        block_blame(header->serial, header->size, 0);
        failure_here(KIND_DOUBLE_FREE, "a block of %ld bytes was freed twice", (long)header->size);
    }
    check_canary(header);
    return header;
}

static uint64_t poison_for(size_t slot) {
    return POISON | (uint64_t)(slot % MAX_QUARANTINE) << POISON_SLOT_SHIFT;
}

static void check_poison(size_t slot) {
    const struct header *header = heap.quarantine[slot % MAX_QUARANTINE];
    const uint64_t *words = (const uint64_t *)(header + 1);
    if (header->seal != seal_of(header))
        failure_here(KIND_HEAP_CORRUPTION, "the header of a freed block was overwritten");
    for (size_t i = 0; i * 8 < header->size; i++)
        if (words[i] != poison_for(slot)) {
            block_blame(header->serial, header->size, (int64_t)i * 8);
            failure_here(KIND_HEAP_USE_AFTER_FREE, "a freed block of %ld bytes was written to at offset %ld",
                         (long)header->size, (long)i * 8);
        }
}

static void make_spare(struct header *header) {
    header->state = SPARE;
    *(struct header **)(header + 1) = heap.spare[header->class];
    heap.spare[header->class] = header;
}

static void release(size_t slot) {
    count_loss(LIMIT_QUARANTINE, 1);
    check_poison(slot);
    struct header *released = heap.quarantine[slot % MAX_QUARANTINE];
    heap.quarantined_bytes -= released->size;
    make_spare(released);
}

// A lone thread in a long loop has shown what its rounds do with freed blocks. So they take turns in a few
// slots, which keeps them in the cache, and keeps what was freed before the loop in quarantine.
static size_t take_slot(void) {
    bool is_routine = repetition.routine > LONG_ROUTINE && heap.mode != HEAP_REUSE &&
                      heap.newest - heap.oldest >= ROUTINE_SLOTS && solitude_is_certain();
    if (!is_routine)
        return heap.mode == HEAP_REUSE ? heap.newest : heap.newest++;
    size_t slot = heap.newest - ROUTINE_SLOTS + heap.routine_frees++ % ROUTINE_SLOTS;
    release(slot);
    return slot;
}

static void free_small(struct header *header) {
    block_note_freed(header->serial);
    size_t slot = take_slot();
    uint64_t *words = (uint64_t *)(header + 1), poison = poison_for(slot);
    for (size_t i = 0; i * 8 < header->size; i++)
        words[i] = poison;
    if (heap.mode == HEAP_REUSE) {
        make_spare(header);
        return;
    }
    header->state = QUARANTINED;
    heap.quarantine[slot % MAX_QUARANTINE] = header;
    heap.quarantined_bytes += header->size;
    while (heap.newest - heap.oldest == MAX_QUARANTINE || heap.quarantined_bytes > QUARANTINE_BYTES) {
        __builtin_prefetch(heap.quarantine[(heap.oldest + PREFETCHED) % MAX_QUARANTINE]);
        release(heap.oldest++);
    }
}

void heap_free(void *block) {
    if (runtime.tracing)
        trace_note_write(block, heap_size_of(block));
    lock();
    if (guard_owns(block))
        guard_free(block);
    else
        free_small(live_header(block));
    heap.live--;
    unlock();
}

size_t heap_size_of(const void *block) {
    const struct header *header = (const struct header *)block - 1;
    return guard_owns(block) ? guard_size_of(block) : header->seal == seal_of(header) ? header->size : 0;
}

// Small blocks always move, which shows up stale pointers. Large ones may stay, or growing one would be
// quadratic.
bool heap_resize_in_place(void *block, size_t size) {
    if (guard_owns(block))
        return false;
    lock();
    struct header *header = live_header(block);
    bool fits =
        size <= MAX_CHECKED_BLOCK && header->class >= FINE_CLASSES && class_for(size) == header->class;
    if (fits)
        set_size(header, size);
    unlock();
    return fits;
}

void heap_begin_run(enum heap_mode mode) {
    heap.mode = mode;
    lent_begin_run(mode);
    if (heap.run_start)
        return;
    // Holes left by imports lie on pages that the driver shares, and each would cost a copy.
    fill_bytes(heap.spare, 0, sizeof heap.spare);
    heap.run_start = heap.faulted = heap.next =
        (char *)(((uintptr_t)heap.next + PREFAULT - 1) & -(uintptr_t)PREFAULT);
}

// The thread that held the lock is not in the child.
static void free_the_lock(void) {
    spin_unlock(&heap.lock);
}
REGISTER(on_child, free_the_lock);

void heap_check(void) {
    lock();
    check_live_blocks();
    for (size_t slot = heap.oldest; slot < heap.newest; slot++)
        check_poison(slot);
    lent_check();
    unlock();
}

void heap_blame_fault(const ucontext_t *context, uintptr_t address, bool wild) {
    guard_blame_fault(context, address);
    lent_blame_fault(context, address, wild);
    for (int i = 0; wild && i < MACHINE_REGISTERS; i++) {
        uint64_t value = (uint64_t)MACHINE_REGISTER(context, i);
        if (value >> 32 != POISON >> 32) // CPython's own debug allocator has the same top half.
            continue;
        const struct header *header = heap.quarantine[(value >> POISON_SLOT_SHIFT) % MAX_QUARANTINE];
        if (value >> 28 == POISON >> 28 && header && header->state == QUARANTINED)
            block_blame(header->serial, header->size, -1);
        failure_at(context, KIND_HEAP_USE_AFTER_FREE,
                   "access through a pointer that was read from freed memory");
    }
}

bool heap_blame_freed(const void *address) {
    enum { MOST_PREHEADERS = 2 };
    for (int back = 1; back <= 1 + MOST_PREHEADERS; back++) {
        const struct header *header = (const struct header *)address - back;
        if ((const char *)header < heap.region || (const char *)address >= heap.next)
            return false;
        if (header->seal != seal_of(header))
            continue;
        if (header->state != LIVE)
            block_blame(header->serial, header->size, -1);
        return header->state != LIVE;
    }
    return false;
}

uint64_t heap_live_blocks(void) {
    return heap.live;
}
