// Finds the accesses that another thread could overtake. Each word keeps a short history. A new access
// conflicts with an old one from another thread if either writes, no lock covers both, and nothing that the
// old one's thread did afterwards was needed for the new one's thread to run. Memory is bounded; a long run
// loses detail.
#include "runtime/preempt/preempt.h"
#include "runtime/preempt/x86_64/trace.h"
#include "runtime/python/python.h"

enum {
    MOST_ACCESSES = 1 << 21,
    MOST_PAGES = 1 << 16,
    CLOCKS = 256,      // Threads beyond share clocks, which only hides conflicts.
    FULL_HISTORY = 24, // accesses kept for a word each time that it changes threads
    EARLY_VISITS = 3,  // The first visits to an instruction are always kept and checked.
    LONGEST_WALK = 160,
    LONGEST_RANGE = 8192,
    LONGEST_FORGOTTEN = 16 << 20,
    MOST_OF_A_PAIR = 24, // conflicts reported for one pair of instructions in one place in Python code
    GIL_LOCK = 1,
    BYTE_LOCK_HAS_WAITERS = 2,
};
#define MOST_SEEN (UINT64_C(1) << 26)

struct at {
    uint32_t site, nth;
};

struct access {
    struct at self, next, rival;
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
    uint32_t *visits; // by site
    uint32_t clocks[CLOCKS];
    struct at at;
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
    history.accesses = trace_reserve((size_t)MOST_ACCESSES * sizeof *history.accesses);
    history.words = trace_reserve((size_t)MOST_PAGES * 512 * sizeof *history.words);
    history.pages = trace_reserve((size_t)2 * MOST_PAGES * sizeof *history.pages);
    history.threads = reserve_pages(TRACED_THREADS * sizeof *history.threads);
    history.count = 1;
    return history.accesses && history.words && history.pages && history.threads;
}

void trace_order(const struct thread *earlier, const struct thread *later) {
    if (!trace_is_on || earlier->id >= TRACED_THREADS || later->id >= TRACED_THREADS)
        return;
    uint32_t *from = history.threads[earlier->id].clocks, *to = history.threads[later->id].clocks;
    from[earlier->id % CLOCKS]++;
    for (uint32_t i = 0; i < CLOCKS && i < scheduler.created; i++)
        to[i] = from[i] > to[i] ? from[i] : to[i];
}

static struct word *word_at(uintptr_t address, bool add) {
    uintptr_t number = (address >> 12) + 1;
    struct page *recent = &history.recent[number % LENGTH_OF(history.recent)];
    if (recent->number != number) {
        size_t at = hash_word(number) % (2 * MOST_PAGES);
        while (history.pages[at].number && history.pages[at].number != number)
            at = (at + 1) % (2 * MOST_PAGES);
        if (!history.pages[at].number && (!add || history.page_count == MOST_PAGES))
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
        if (both_read && (old->rival.site || !is_check_for(old, write)))
            continue;
        if (old->clock < thread->clocks[old->thread % CLOCKS])
            continue;
        // Among many threads, one that does something else is a better rival than one more of the same kind.
        unsigned rival_flags = flags | (both_read ? ACCESS_CHECKS : 0) |
                               (old->byte_locks & thread->byte_locks ? ACCESS_LOCKED : 0);
        bool is_other_kind =
            old->rival.site == old->self.site && thread->at.site != old->self.site && id != old->rival_thread;
        if (!old->rival.site || interest_of(rival_flags) > interest_of(old->rival_flags) || is_other_kind) {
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
    if (!word)
        return;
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
    // The second half of the room is kept for instructions that are new.
    if (history.count == MOST_ACCESSES ||
        (!is_early && (word->kept >= FULL_HISTORY || history.count > MOST_ACCESSES / 2)))
        return;
    word->kept += word->kept < UINT8_MAX;
    history.accesses[history.count] = (struct access){.self = thread->at,
                                                      .earlier = word->latest,
                                                      .clock = thread->clocks[id % CLOCKS],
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

// CPython's inline mutex is one byte. It is taken by a swap that expects "free", with or without waiters.
static void follow_byte_lock(struct tracked_thread *thread, const struct site *site,
                             const struct logged *entry) {
    uint16_t bit = (uint16_t)(1u << hash_word(entry->address) % 16);
    bool takes = site->compares && !((uint8_t)entry->expected & ~BYTE_LOCK_HAS_WAITERS);
    thread->byte_locks = takes ? thread->byte_locks | bit : thread->byte_locks & ~bit;
}

void conflicts_add(struct thread *self, const struct logged *log, size_t count) {
    struct tracked_thread *thread = &history.threads[self->id];
    if ((history.seen += count) > MOST_SEEN) {
        count_loss(LIMIT_TRACED_ACCESSES, 1);
        return;
    }
    if (!thread->visits && !(thread->visits = reserve_pages(MOST_SITES * sizeof *thread->visits)))
        return;
    struct python_spot spot = python_spot();
    thread->flags = (spot.plumbing ? ACCESS_BOOKKEEPING : 0) | (spot.aimed ? ACCESS_AIMED : 0);
    history.context = spot.hash;
    history.locks = (self->lock_set ? self->lock_set << 1 | self->lock_set >> 31 << 1 : 0) |
                    (gil.holder == self ? GIL_LOCK : 0);
    for (const struct logged *entry = log; entry < log + count; entry++) {
        const struct site *site = &trace_sites[entry->site];
        struct at previous = thread->at;
        thread->at = (struct at){entry->site, ++thread->visits[entry->site]};
        for (uint32_t index = thread->unfollowed;
             index && index < history.count && history.accesses[index].thread == self->id; index++)
            if (history.accesses[index].self.site == previous.site)
                history.accesses[index].next = thread->at;
        thread->unfollowed = 0;
        if (site->size == 1 && (site->flags & ACCESS_ATOMIC))
            follow_byte_lock(thread, site, entry);
        // Its allocators only hand memory from thread to thread. Freeing is logged as a range.
        bool is_interpreter = site->pc.module == runtime.channel->abilities.interpreter_module,
             is_allocator = self->allocating && is_interpreter;
        // Its two-byte accesses are nearly all to bytecode, which threads specialize and hand on.
        unsigned plumbing = is_interpreter && site->size == 2 ? ACCESS_BOOKKEEPING : 0;
        if (!is_allocator && !is_sanitizer_shadow(entry->address) && !gil_keeps(entry->address))
            touch_range(self->id, entry->address, site->size, site->flags | thread->flags | plumbing);
    }
}

void conflicts_add_range(struct thread *self, uintptr_t start, size_t size, bool is_write) {
    const struct tracked_thread *thread = self->id < TRACED_THREADS ? &history.threads[self->id] : NULL;
    size = size < LONGEST_RANGE ? size : LONGEST_RANGE;
    if (!thread || !thread->at.site || (self->allocating && !self->freeing) ||
        (history.seen += size / 8) > MOST_SEEN)
        return;
    unsigned relevance = trace_sites[thread->at.site].flags & (ACCESS_FOCUS | ACCESS_AIMED);
    touch_range(self->id, start, size, (is_write ? ACCESS_WRITE : 0) | thread->flags | relevance);
}

static struct visit visit_of(struct at at) {
    return (struct visit){trace_sites[at.site].pc, at.nth};
}

static struct at after_rival(const struct access *access) {
    const struct access *rival = &history.accesses[access->rival_access % MOST_ACCESSES];
    bool was_kept = rival->thread == access->rival_thread && rival->self.site == access->rival.site &&
                    rival->self.nth == access->rival.nth;
    return was_kept ? rival->next : (struct at){0};
}

void conflicts_publish(void) {
    uint8_t *reported = reserve_pages(1 << 16);
    struct result *result = runtime.result;
    const struct access *last = NULL;
    for (uint32_t index = 1; reported && index < history.count && result->conflict_count < MAX_CONFLICTS;
         index++) {
        const struct access *access = &history.accesses[index];
        if (!access->rival.site ||
            (last && last->thread == access->thread && last->self.site == access->self.site &&
             last->self.nth == access->self.nth))
            continue;
        uint8_t *count =
            &reported[hash_pair(hash_pair(access->self.site, access->rival.site), access->context) & 0xFFFF];
        // Of a long loop, later visits are reported ever more sparsely.
        if (*count >= MOST_OF_A_PAIR && (*count == UINT8_MAX || access->self.nth & (access->self.nth - 1)))
            continue;
        ++*count;
        last = access;
        runtime.channel->conflicts[result->conflict_count++] =
            (struct conflict){visit_of(access->self),  visit_of(access->next),
                              visit_of(access->rival), visit_of(after_rival(access)),
                              access->thread,          access->rival_thread,
                              access->flags,           access->rival_flags,
                              access->context,         access->rival_step};
    }
}
