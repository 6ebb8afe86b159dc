#include "runtime/python/mimalloc.h"

#include "runtime/arch/arch.h"
#include "runtime/heap/block.h"
#include "runtime/heap/lent.h"
#include "runtime/record/failure.h"
#include "runtime/trace/trace.h"

// What the debug allocator puts before each block. We borrow four bytes of its padding while the block is
// ours.
struct debug_header {
    uint64_t big_endian_size;
    uint8_t domain;
    uint32_t serial;
    uint8_t padding[3];
} __attribute__((packed));
#define NO_SERIAL UINT32_C(0xFDFDFDFD)

enum {
    HELD = 0x80, // added to `domain` in the quarantine
    // With the debug allocator's own bytes, this size fills a page, and mimalloc aligns such blocks.
    PAGE_FILLING_SIZE = LENT_PAGE_SIZE - 2 * sizeof(struct debug_header),
    TYPE_WORD = 3,
    PREHEADER_WORDS = 2, // a managed dict and weak references
};

// CPython may read the counts of a freed object, and leaves it alone if the shared count is 0 and the owner
// is another thread. With an owner that does not exist and a local count of 1, a Py_DECREF that is one too
// many destroys the object again, and faults on its poisoned type while the caller is still on the stack.
#define FREED_COUNTS {8, UINT64_C(1) << 32, 0}
static const struct readable_words counts[] = {{0, 3, FREED_COUNTS}, {PREHEADER_WORDS, 3, FREED_COUNTS}};

static struct allocator debug_allocators[2]; // of memory, and of objects
static size_t page_fillers;                  // that are live

static struct debug_header *header_of(void *block) {
    return (struct debug_header *)block - 1;
}

static size_t size_of(void *block) {
    return __builtin_bswap64(header_of(block)->big_endian_size);
}

static size_t size_to_ask(size_t size) {
    if (!lent_wants_pages() || size > PAGE_FILLING_SIZE - sizeof size || !scheduled_thread())
        return size;
    count_loss(LIMIT_GUARDED_BLOCKS, page_fillers >= MAX_GUARDED_BLOCKS);
    return page_fillers < MAX_GUARDED_BLOCKS ? PAGE_FILLING_SIZE : size;
}

// A block that fills a page has the size that was wanted in its last word.
static size_t *wanted_size_in(void *block) {
    return (size_t *)((char *)block + PAGE_FILLING_SIZE) - 1;
}

static void *number(void *block, size_t size) {
    struct thread *self = scheduled_thread();
    if (block && self) {
        self->inside++;
        page_fillers += size_of(block) == PAGE_FILLING_SIZE;
        header_of(block)->serial = block_new_serial(block, size);
        if (size_of(block) != size)
            *wanted_size_in(block) = size;
        self->inside--;
    }
    return block;
}

// Returns the block's serial, or 0.
static uint32_t take_serial(void *block) {
    struct debug_header *header = header_of(block);
    uint32_t serial = header->serial == NO_SERIAL ? 0 : header->serial;
    if (header->domain == ('m' | HELD) || header->domain == ('o' | HELD)) {
        block_blame(serial, size_of(block), 0);
        failure_here(KIND_DOUBLE_FREE, "a block of %ld bytes was freed twice", (long)size_of(block));
    }
    if (header->domain != 'm' && header->domain != 'o') // The debug allocator will say what is wrong.
        return 0;
    header->serial = NO_SERIAL;
    page_fillers -= serial && page_fillers && size_of(block) == PAGE_FILLING_SIZE;
    return serial;
}

static void *checked_malloc(void *context, size_t size) {
    const struct allocator *debug = context;
    return number(debug->malloc(debug->context, size_to_ask(size)), size);
}

static void *checked_calloc(void *context, size_t count, size_t size) {
    const struct allocator *debug = context;
    size_t total;
    return __builtin_mul_overflow(count, size, &total)
               ? NULL
               : number(debug->calloc(debug->context, 1, size_to_ask(total)), total);
}

static bool is_type_pointer(uintptr_t word) {
    return module_holds(py.module, word) || (word >> 40 && !(word >> 48));
}

// NULL if the block holds no object.
static const struct readable_words *counts_in(const uintptr_t *words, size_t size) {
    for (size_t i = 0; i < LENGTH_OF(counts); i++)
        if (size / 8 > counts[i].first + TYPE_WORD && is_type_pointer(words[counts[i].first + TYPE_WORD]))
            return &counts[i];
    return NULL;
}

static void give_back(const struct lent_block *held) {
    struct debug_header *header = header_of(held->start);
    header->domain &= ~HELD;
    header->serial = NO_SERIAL;
    if (held->readable)
        fill_bytes(held->start + held->readable->first * 8, 0, held->readable->count * 8);
    const struct allocator *debug = &debug_allocators[header->domain == 'o'];
    debug->free(debug->context, held->start);
}

// Otherwise the block goes to the debug allocator at once, which reports the damage.
static bool is_intact(void *block, uint8_t domain) {
    const struct debug_header *header = header_of(block);
    bool intact = header->domain == domain && size_of(block) <= MAX_CHECKED_BLOCK;
    for (size_t i = 0; intact && i < sizeof header->padding; i++)
        intact = header->padding[i] == CANARY_BYTE;
    for (size_t i = 0; intact && i < sizeof(size_t); i++)
        intact = ((const uint8_t *)block)[size_of(block) + i] == CANARY_BYTE;
    return intact;
}

static void checked_free(void *context, void *block) {
    const struct allocator *debug = context;
    if (!block)
        return;
    struct thread *self = scheduled_thread();
    bool holds_object = debug == &debug_allocators[1];
    uint32_t serial = take_serial(block);
    bool is_held = self && lent_is_wanted() && is_intact(block, holds_object ? 'o' : 'm');
    size_t size = size_of(block);
    count_loss(LIMIT_CHECKED_BLOCK, serial && size > MAX_CHECKED_BLOCK);
    bool has_own_page = is_held && lent_wants_pages() && size == PAGE_FILLING_SIZE &&
                        (uintptr_t)header_of(block) % LENT_PAGE_SIZE == 0;
    if (has_own_page && *wanted_size_in(block) < size)
        size = *wanted_size_in(block);
    const struct readable_words *readable = is_held && holds_object ? counts_in(block, size) : NULL;
    if (!is_held || (holds_object && !readable)) {
        if (self)
            block_note_freed(serial);
        debug->free(debug->context, block);
        return;
    }
    size_t spared = readable ? 8 * (size_t)(readable->first + readable->count) : 0;
    if (runtime.tracing)
        trace_note_write((char *)block + spared, size - spared);
    self->inside++;
    header_of(block)->domain |= HELD;
    header_of(block)->serial = serial;
    lent_hold((struct lent_block){block, size, serial, has_own_page, readable, give_back});
    self->inside--;
}

static void *checked_realloc(void *context, void *block, size_t size) {
    const struct allocator *debug = context;
    if (!block)
        return checked_malloc(context, size);
    // An array moves, so that stale pointers to it show. CPython itself moves an object between its heaps.
    if (debug == &debug_allocators[0] && scheduled_thread() && lent_is_wanted() &&
        size <= PAGE_FILLING_SIZE && is_intact(block, 'm')) {
        void *moved = checked_malloc(context, size);
        if (moved) {
            copy_bytes(moved, block, size_of(block) < size ? size_of(block) : size);
            checked_free(context, block);
        }
        return moved;
    }
    uint32_t serial = take_serial(block);
    void *resized = debug->realloc(debug->context, block, size);
    if (resized && scheduled_thread())
        block_note_freed(serial);
    return number(resized, size);
}

void mimalloc_check(struct allocator *allocator, bool holds_objects) {
    if (!py.free_threaded || !py.has_known_layouts || runtime_is_first_world())
        return;
    void *sample = allocator->malloc(allocator->context, 1);
    bool is_debug = sample && size_of(sample) == 1 && is_intact(sample, holds_objects ? 'o' : 'm');
    allocator->free(allocator->context, sample);
    if (!is_debug)
        return;
    debug_allocators[holds_objects] = *allocator;
    *allocator = (struct allocator){&debug_allocators[holds_objects], checked_malloc, checked_calloc,
                                    checked_realloc, checked_free};
}

// The interpreter reads freed objects on purpose: in its lock-free paths, and as the collector walks the
// heap. What else it finds there is poison.
static bool allow_interpreter(int number, const siginfo_t *info, ucontext_t *context) {
    if (number != SIGSEGV || info->si_code != SEGV_ACCERR || !py.free_threaded)
        return false;
    uintptr_t pc = (uintptr_t)MACHINE_PC(context);
    const struct module *module = module_at(pc);
    // Code in no binary is a copy that the runtime or a JIT made. A child's failures are its own affair.
    return (!module || module == py.module || runtime.detached) &&
           lent_allow_access((uintptr_t)info->si_addr);
}
REGISTER(handle_trap, allow_interpreter);
