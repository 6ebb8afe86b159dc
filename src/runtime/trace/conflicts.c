// Finds the accesses that another thread could overtake. Each word keeps a short history. A new access
// conflicts with an old one from another thread if either writes, no lock covers both, and nothing that the
// old one's thread did afterwards was needed for the new one's thread to run. Memory is bounded; a long run
// loses detail.
#include "runtime/record/events.h"
#include "runtime/trace/trace.h"

enum {
    FULL_HISTORY = 24, // accesses kept for a word each time that it changes threads
    EARLY_VISITS = 3,  // The first visits to an instruction are always kept and checked.
    LONGEST_WALK = 160,
    LONGEST_FORGOTTEN = 16 << 20,
    MOST_OF_A_PAIR = 24, // conflicts reported for one pair of instructions in one place in Python code
    GIL_LOCK = 1,
    BYTE_LOCK_HAS_WAITERS = 2,
};

// The nth time that a thread runs an instruction.
struct execution {
    uint32_t instruction, nth;
};

struct access {
    struct execution self, next, rival;
    uint32_t rival_access; // its entry, if it was kept
    uint32_t earlier;      // in the word's history
    uint32_t clock, locks, context, rival_step;
    uint16_t byte_locks;
    uint16_t thread, rival_thread;
    uint8_t bytes, flags, rival_flags;
};

struct word {
    uint32_t latest;
    uint16_t owner; // 1 + the thread that touched it last
    uint8_t kept;
    bool shared : 1, checked_write : 1;
};

struct tracked_thread {
    uint32_t *visits; // by instruction
    uint32_t clocks[MAX_ORDERED_THREADS];
    struct execution at;
    uint16_t byte_locks; // a bit for each one-byte lock that it seems to hold, by hash
    uint32_t unfollowed; // its accesses from here on have no `next` yet
    uint8_t flags;
};

static struct {
    struct access *accesses;
    uint32_t count;
    uint64_t seen;
    struct page {
        uintptr_t number;
        struct word *words;
    } *pages, recent[64];
    struct word *words;
    size_t page_count;
    struct tracked_thread *threads;
    uint32_t locks, context; // of the accesses being added
} history;

bool conflicts_start(void) {
    history.accesses = trace_reserve((size_t)MAX_KEPT_ACCESSES * sizeof *history.accesses);
    history.words = trace_reserve((size_t)MAX_TRACED_PAGES * 512 * sizeof *history.words);
    history.pages = trace_reserve((size_t)2 * MAX_TRACED_PAGES * sizeof *history.pages);
    history.threads = reserve_pages(MAX_TRACED_THREADS * sizeof *history.threads);
    history.count = 1;
    return history.accesses && history.words && history.pages && history.threads;
}

static void add_order(const struct thread *earlier, const struct thread *later) {
    if (earlier->id >= MAX_TRACED_THREADS || later->id >= MAX_TRACED_THREADS)
        return;
    uint32_t *from = history.threads[earlier->id].clocks, *to = history.threads[later->id].clocks;
    from[earlier->id % MAX_ORDERED_THREADS]++;
    for (uint32_t i = 0; i < MAX_ORDERED_THREADS && i < scheduler.created; i++)
        to[i] = from[i] > to[i] ? from[i] : to[i];
}
REGISTER(on_order, add_order);

static struct word *word_at(uintptr_t address, bool add) {
    uintptr_t number = (address >> 12) + 1;
    struct page *recent = &history.recent[number % LENGTH_OF(history.recent)];
    if (recent->number != number) {
        size_t at = hash_word(number) % (2 * MAX_TRACED_PAGES);
        while (history.pages[at].number && history.pages[at].number != number)
            at = (at + 1) % (2 * MAX_TRACED_PAGES);
        if (!history.pages[at].number && (!add || history.page_count == MAX_TRACED_PAGES))
            return NULL;
        if (!history.pages[at].number)
            history.pages[at] = (struct page){number, history.words + history.page_count++ * 512};
        *recent = history.pages[at];
    }
    return &recent->words[address >> 3 & 511];
}

void conflicts_forget(uintptr_t start, size_t size) {
    uintptr_t end = start + (size < LONGEST_FORGOTTEN ? size : LONGEST_FORGOTTEN);
    for (start &= ~(uintptr_t)7; start < end; start = (start | 4095) + 1) {
        struct word *word = word_at(start, false);
        for (uintptr_t at = start; word && at < end && at >> 12 == start >> 12; at += 8)
            *word++ = (struct word){0};
    }
}

// A plain write by the target's own code says more than two reference counts that meet in thread start-up.
static int interest_of(unsigned flags) {
    if (flags & ACCESS_CHECKS)
        return -1;
    return (flags & ACCESS_BOOKKEEPING ? 0 : 8) + (flags & ACCESS_LOCKED ? 0 : 4) +
           (flags & ACCESS_ATOMIC ? 0 : 2) + (flags & ACCESS_WRITE ? 1 : 0);
}

// In check-then-act the second thread finds the deed done and writes nothing. Had it come first, it would
// have.
static bool is_check_for(const struct access *read, const struct access *write) {
    return write && write->thread == read->thread && write->context == read->context &&
           !(write->flags & ACCESS_ATOMIC);
}

static void look_for_rivals(const struct word *word, uint32_t id, unsigned bytes, unsigned flags) {
    const struct tracked_thread *thread = &history.threads[id];
    const struct access *write = NULL; // the next after `old`
    int budget = LONGEST_WALK;
    for (uint32_t index = word->latest; index && budget--; index = history.accesses[index].earlier) {
        struct access *old = &history.accesses[index];
        if (old->thread == id || !(old->bytes & bytes) || (old->locks & history.locks))
            continue;
        write = old->flags & ACCESS_WRITE ? old : write;
        bool both_read = !((old->flags | flags) & ACCESS_WRITE);
        if (both_read && (old->rival.instruction || !is_check_for(old, write)))
            continue;
        if (old->clock < thread->clocks[old->thread % MAX_ORDERED_THREADS])
            continue;
        // Among many threads, one that does something else is a better rival than one more of the same kind.
        unsigned rival_flags = flags | (both_read ? ACCESS_CHECKS : 0) |
                               (old->byte_locks & thread->byte_locks ? ACCESS_LOCKED : 0);
        bool is_other_kind = old->rival.instruction == old->self.instruction &&
                             thread->at.instruction != old->self.instruction && id != old->rival_thread;
        if (!old->rival.instruction || interest_of(rival_flags) > interest_of(old->rival_flags) ||
            is_other_kind) {
            old->rival = thread->at;
            old->rival_access = history.count;
            old->rival_thread = (uint16_t)id;
            old->rival_flags = (uint8_t)rival_flags;
            old->rival_step = this_thread->steps;
        }
    }
}

static void touch(uint32_t id, uintptr_t address, unsigned bytes, unsigned flags) {
    struct tracked_thread *thread = &history.threads[id];
    struct word *word = word_at(address, true);
    if (!word) {
        count_loss(LIMIT_TRACED_PAGES, 1);
        return;
    }
    bool is_new_owner = word->owner != id + 1, is_early = thread->at.nth <= EARLY_VISITS;
    if (is_new_owner) {
        word->shared |= word->owner != 0;
        word->owner = (uint16_t)(id + 1);
        word->kept = word->checked_write = 0;
    }
    if (word->shared && (is_new_owner || (is_early && word->kept < UINT8_MAX) || word->kept < 4 ||
                         ((flags & ACCESS_WRITE) && !word->checked_write))) {
        look_for_rivals(word, id, bytes, flags);
        word->checked_write |= flags & ACCESS_WRITE;
    }
    if (!is_early && word->kept >= FULL_HISTORY) // These repeat what the history already has.
        return;
    // The second half of the room is kept for instructions that are new.
    if (history.count >= (is_early ? MAX_KEPT_ACCESSES : MAX_KEPT_ACCESSES / 2)) {
        count_loss(LIMIT_KEPT_ACCESSES, 1);
        return;
    }
    word->kept += word->kept < UINT8_MAX;
    history.accesses[history.count] = (struct access){.self = thread->at,
                                                      .earlier = word->latest,
                                                      .clock = thread->clocks[id % MAX_ORDERED_THREADS],
                                                      .locks = history.locks,
                                                      .context = history.context,
                                                      .byte_locks = thread->byte_locks,
                                                      .thread = (uint16_t)id,
                                                      .bytes = (uint8_t)bytes,
                                                      .flags = (uint8_t)flags};
    word->latest = history.count++;
    if (!thread->unfollowed)
        thread->unfollowed = word->latest;
}

static void touch_range(uint32_t id, uintptr_t start, size_t size, unsigned flags) {
    for (uintptr_t end = start + size; start < end; start = (start | 7) + 1) {
        unsigned first = start & 7, count = end - start < 8 - first ? (unsigned)(end - start) : 8 - first;
        touch(id, start, ((1u << count) - 1) << first, flags);
    }
}

static bool is_sanitizer_shadow(uintptr_t address) {
    extern void __asan_init(void) __attribute__((weak));
    return __asan_init && address >= 0x7FFF8000 && address < 0x10007FFF8000;
}

// An inline mutex, such as CPython's, is one byte. It is taken by a swap that expects "free", with or without
// waiters.
static void follow_byte_lock(struct tracked_thread *thread, const struct traced_instruction *instruction,
                             const struct logged_access *entry) {
    uint16_t bit = (uint16_t)(1u << hash_word(entry->address) % 16);
    bool takes = instruction->compares && !((uint8_t)entry->expected & ~BYTE_LOCK_HAS_WAITERS);
    thread->byte_locks = takes ? thread->byte_locks | bit : thread->byte_locks & ~bit;
}

void conflicts_add(struct thread *self, const struct logged_access *log, size_t count) {
    struct tracked_thread *thread = &history.threads[self->id];
    if ((history.seen += count) > MAX_TRACED_ACCESSES) {
        count_loss(LIMIT_TRACED_ACCESSES, count);
        return;
    }
    if (!thread->visits &&
        !(thread->visits = reserve_pages(MAX_TRACED_INSTRUCTIONS * sizeof *thread->visits)))
        return;
    struct python_position position = python_position();
    thread->flags =
        (position.is_thread_setup ? ACCESS_BOOKKEEPING : 0) | (position.is_aimed ? ACCESS_AIMED : 0);
    history.context = position.hash;
    history.locks = (self->lock_set ? self->lock_set << 1 | self->lock_set >> 31 << 1 : 0) |
                    (scheduler.gil_holder == self ? GIL_LOCK : 0);
    for (const struct logged_access *entry = log; entry < log + count; entry++) {
        const struct traced_instruction *instruction = &traced_instructions[entry->instruction];
        struct execution previous = thread->at;
        thread->at = (struct execution){entry->instruction, ++thread->visits[entry->instruction]};
        for (uint32_t index = thread->unfollowed;
             index && index < history.count && history.accesses[index].thread == self->id; index++)
            if (history.accesses[index].self.instruction == previous.instruction)
                history.accesses[index].next = thread->at;
        thread->unfollowed = 0;
        if (instruction->size == 1 && (instruction->flags & ACCESS_ATOMIC))
            follow_byte_lock(thread, instruction, entry);
        unsigned flags = instruction->flags | thread->flags;
        bool counts = !is_sanitizer_shadow(entry->address);
        EACH_REGISTERED (keeps, filter_access)
            counts = counts && (*keeps)(self, instruction, entry->address, &flags);
        if (counts)
            touch_range(self->id, entry->address, instruction->size, flags);
    }
}

void conflicts_add_range(struct thread *self, uintptr_t start, size_t size, bool is_write) {
    const struct tracked_thread *thread = self->id < MAX_TRACED_THREADS ? &history.threads[self->id] : NULL;
    if (!thread || !thread->at.instruction || (self->allocating && !self->freeing))
        return;
    if (size > MAX_TRACED_RANGE) {
        count_loss(LIMIT_TRACED_RANGE, size - MAX_TRACED_RANGE);
        size = MAX_TRACED_RANGE;
    }
    if ((history.seen += size / 8) > MAX_TRACED_ACCESSES) {
        count_loss(LIMIT_TRACED_ACCESSES, size / 8);
        return;
    }
    unsigned relevance = traced_instructions[thread->at.instruction].flags & (ACCESS_FOCUS | ACCESS_AIMED);
    touch_range(self->id, start, size, (is_write ? ACCESS_WRITE : 0) | thread->flags | relevance);
}

static struct visit visit_of(struct execution at) {
    return (struct visit){traced_instructions[at.instruction].pc, at.nth};
}

static struct execution after_rival(const struct access *access) {
    const struct access *rival = &history.accesses[access->rival_access % MAX_KEPT_ACCESSES];
    bool was_kept = rival->thread == access->rival_thread &&
                    rival->self.instruction == access->rival.instruction &&
                    rival->self.nth == access->rival.nth;
    return was_kept ? rival->next : (struct execution){0};
}

void conflicts_publish(void) {
    uint8_t *reported = reserve_pages(1 << 16);
    struct result *result = runtime.result;
    count_loss(LIMIT_ORDERED_THREADS,
               scheduler.created > MAX_ORDERED_THREADS ? scheduler.created - MAX_ORDERED_THREADS : 0);
    const struct access *last = NULL;
    for (uint32_t index = 1; reported && index < history.count; index++) {
        const struct access *access = &history.accesses[index];
        if (!access->rival.instruction ||
            (last && last->thread == access->thread && last->self.instruction == access->self.instruction &&
             last->self.nth == access->self.nth))
            continue;
        uint8_t *count = &reported[hash_pair(hash_pair(access->self.instruction, access->rival.instruction),
                                             access->context) &
                                   0xFFFF];
        // Of a long loop, later visits are reported ever more sparsely.
        if (*count >= MOST_OF_A_PAIR && (*count == UINT8_MAX || access->self.nth & (access->self.nth - 1)))
            continue;
        ++*count;
        last = access;
        if (result->conflict_count >= MAX_CONFLICTS) {
            count_loss(LIMIT_CONFLICTS, 1);
            continue;
        }
        runtime.channel->conflicts[result->conflict_count++] =
            (struct conflict){visit_of(access->self),  visit_of(access->next),
                              visit_of(access->rival), visit_of(after_rival(access)),
                              access->thread,          access->rival_thread,
                              access->flags,           access->rival_flags,
                              access->context,         .other_step = access->rival_step};
    }
}
