#include "runtime/trace/accesses.h"

#include "runtime/record/events.h"
#include "runtime/sched/threads.h"
#include "runtime/trace/crowds.h"
#include "runtime/trace/history.h"
#include "runtime/trace/lock_sets.h"
#include "runtime/trace/publish.h"
#include "runtime/trace/routine.h"

enum {
    // To reach a visit, a run traps at each earlier one. Past either of these, visits count from the latest
    // step.
    CHEAP_VISITS = 256,
    EARLY_STEPS = 1 << 14,
    // An instruction that runs this often in one step is in a hot loop. From then on only the span of its
    // addresses is kept, and after MAX_SPANNED_ACCESSES it runs unlogged.
    HOT_VISITS = 4096,
    MOST_SPANS = 512,
    WIDEST_GAP = 16 << 20, // An address this far from a span is in some other object.
    BYTE_LOCK_HAS_WAITERS = 2,
    LONGEST_PIECE = 1 << 30, // of a range, since an access has 32 bits for its size
};

struct visits {
    uint32_t total, step, in_step;
    uint16_t owner; // 1 + the thread that these counts are of
    uint16_t span;
};

struct span {
    uint32_t instruction;
    uintptr_t end;
    struct access access;
};

// A finished thread leaves its tables to a later one, which saves touching new pages.
struct tables {
    struct tables *next_free;
    struct span spans[MOST_SPANS];
    struct visits visits[MAX_TRACED_INSTRUCTIONS];
};

struct traced_thread {
    struct tables *tables;
    struct access latest; // all but the address of what it is doing now
    unsigned place_flags; // what its Python code adds to each access
    uint32_t span_count, spanned;
    bool ran_natively; // So its total visits are unknown.
    bool calls_libc;   // What libc touches now belongs to `latest`.
};

static struct {
    struct traced_thread *threads;
    struct tables *free_tables;
    uint64_t count, first_step;
} accesses;

bool accesses_start(void) {
    accesses.threads = reserve_pages(MAX_TRACED_THREADS * sizeof *accesses.threads);
    accesses.first_step = runtime.result->steps;
    return accesses.threads;
}

// NULL if the thread has no tables, and so is not traced.
static struct traced_thread *traced(const struct thread *self) {
    return self->id < MAX_TRACED_THREADS && accesses.threads[self->id].tables ? &accesses.threads[self->id]
                                                                              : NULL;
}

static void release_tables(struct thread *self) {
    struct traced_thread *thread = runtime.tracing ? traced(self) : NULL;
    if (!thread)
        return;
    thread->tables->next_free = accesses.free_tables;
    accesses.free_tables = thread->tables;
    thread->tables = NULL;
}
REGISTER(on_thread_exit, release_tables);

bool accesses_begin_stretch(struct thread *self, bool is_wanted) {
    struct traced_thread *thread = &accesses.threads[self->id];
    is_wanted &= accesses.count < MAX_TRACED_ACCESSES;
    if (is_wanted && !thread->tables && (thread->tables = accesses.free_tables))
        accesses.free_tables = thread->tables->next_free;
    if (is_wanted && !thread->tables)
        thread->tables = reserve_pages(sizeof *thread->tables);
    thread->ran_natively |= !is_wanted;
    thread->calls_libc = false; // A wrapper's own calls, as on a mutex, are not the target's accesses.
    return is_wanted && thread->tables;
}

static void locate(const struct thread *self, struct traced_thread *thread) {
    struct python_position position = python_position();
    struct python_callers callers = python_callers();
    thread->place_flags = (position.is_thread_setup ? ACCESS_BOOKKEEPING : 0) |
                          (position.is_aimed ? ACCESS_AIMED : 0) | (callers.has_import ? ACCESS_IMPORT : 0);
    thread->latest.context = position.hash;
    thread->latest.place = crowd_join(self, hash_pair(position.hash, callers.hash));
    if (!position.is_thread_setup)
        routine_left(self);
    thread->latest.thread = (uint16_t)self->id;
    thread->latest.holds_gil = scheduler.gil_holder == self;
}

static struct visits *count_visit(const struct thread *self, struct traced_thread *thread, uint32_t number) {
    struct visits *visits = &thread->tables->visits[number];
    if (visits->owner != self->id + 1) {
        *visits = (struct visits){.owner = (uint16_t)(self->id + 1)};
        traced_instructions[number].crowd += traced_instructions[number].crowd < LARGEST_CROWD;
    }
    visits->in_step = visits->step == self->steps ? visits->in_step + 1 : 1;
    visits->step = self->steps;
    visits->total++;
    return visits;
}

static void arrive(const struct thread *self, struct traced_thread *thread, uint32_t number,
                   const struct visits *visits) {
    // A breakpoint traps for every thread, and all callers of a function share its stub.
    bool is_cheap = visits->total <= CHEAP_VISITS && !thread->ran_natively &&
                    !traced_instructions[number].branches &&
                    runtime.result->steps - accesses.first_step < EARLY_STEPS;
    thread->latest.at = is_cheap ? (struct execution){number, visits->total, 0}
                                 : (struct execution){number, visits->in_step, self->steps};
    thread->latest.visits = visits->total < UINT8_MAX ? (uint8_t)visits->total : UINT8_MAX;
    thread->calls_libc = traced_instructions[number].branches;
    history_follow(self, thread->latest.at);
    publish_follow(self, thread->latest.at);
}

static void add(struct access *access, uintptr_t start, size_t size, unsigned flags) {
    access->flags = (uint16_t)flags;
    if (runtime.channel->request.trace.is_of_calls) {
        RUN_HOOKS(on_call_access, access, start, size);
        return;
    }
    for (size_t done = 0; done < size && history_covers(start + done); done += LONGEST_PIECE)
        history_add(access, start + done,
                    (uint32_t)(size - done < LONGEST_PIECE ? size - done : LONGEST_PIECE));
}

static void mute(uint32_t instruction) {
    count_loss(LIMIT_SPANNED_ACCESSES, 1);
    RUN_HOOKS(mute_instruction, instruction);
}

static struct span *span_of(struct traced_thread *thread, uint32_t number, const struct visits *visits) {
    struct span *span = &thread->tables->spans[visits->span];
    return visits->span < thread->span_count && span->instruction == number ? span : NULL;
}

// Returns false if the access has to be looked at by itself.
static bool extend(struct traced_thread *thread, struct span *span, uintptr_t start, size_t size) {
    if (++thread->spanned > MAX_SPANNED_ACCESSES)
        mute(span->instruction);
    if (start + WIDEST_GAP < span->access.start || start > span->end + WIDEST_GAP)
        return false;
    span->access.start = start < span->access.start ? start : span->access.start;
    span->end = start + size > span->end ? start + size : span->end;
    return true;
}

static void begin_span(struct traced_thread *thread, const struct logged_access *entry, struct visits *visits,
                       unsigned flags) {
    if (thread->span_count == MOST_SPANS) {
        mute(entry->instruction);
        return;
    }
    struct span *span = &thread->tables->spans[visits->span = (uint16_t)thread->span_count++];
    *span = (struct span){entry->instruction, entry->address, thread->latest};
    span->access.start = entry->address;
    span->access.flags = (uint16_t)(flags | ACCESS_VAGUE);
}

static void end_spans(struct traced_thread *thread) {
    for (struct span *span = thread->tables->spans; span < thread->tables->spans + thread->span_count; span++)
        add(&span->access, span->access.start, span->end - span->access.start, span->access.flags);
    thread->span_count = thread->spanned = 0;
}

void trace_end_stretch(struct thread *self) {
    struct traced_thread *thread = traced(self);
    if (thread)
        end_spans(thread);
}

static bool is_sanitizer_shadow(uintptr_t address) {
    extern void __asan_init(void) __attribute__((weak));
    return __asan_init && address >= 0x7FFF8000 && address < 0x10007FFF8000;
}

// An inline mutex, such as CPython's, is one byte. It is taken by a swap that expects "free", with or without
// waiters, and any other write lets it go.
static void follow_byte_lock(const struct thread *self, const struct traced_instruction *instruction,
                             const struct logged_access *entry, struct execution at) {
    bool takes = (instruction->flags & ACCESS_ATOMIC) && instruction->compares &&
                 !((uint8_t)entry->expected & ~BYTE_LOCK_HAS_WAITERS);
    lock_set_note_inline(self, entry->address, takes, at);
}

static unsigned relevance_of(const struct traced_thread *thread) {
    return thread->place_flags |
           (traced_instructions[thread->latest.at.instruction].flags & (ACCESS_FOCUS | ACCESS_AIMED));
}

static void take_entry(struct thread *self, struct traced_thread *thread, const struct logged_access *entry,
                       struct visits *visits) {
    const struct traced_instruction *instruction = &traced_instructions[entry->instruction];
    if (!instruction->in_libc)
        arrive(self, thread, entry->instruction, visits);
    if (instruction->size == 1 && (instruction->flags & ACCESS_WRITE) && !instruction->in_libc)
        follow_byte_lock(self, instruction, entry, thread->latest.at);
    // No thread is stopped inside libc, so none of its instructions is split. Its string functions read
    // ahead.
    unsigned flags = relevance_of(thread) |
                     (!instruction->in_libc ? instruction->flags
                                            : (instruction->flags & (ACCESS_WRITE | ACCESS_ATOMIC)) |
                                                  (instruction->size > sizeof(long) ? ACCESS_VAGUE : 0));
    bool counts = (!instruction->in_libc || thread->calls_libc) && !is_sanitizer_shadow(entry->address);
    EACH_REGISTERED (keeps, filter_access)
        counts = counts &&
                 (*keeps)(self, &traced_instructions[thread->latest.at.instruction], entry->address, &flags);
    if (counts)
        add(&thread->latest, entry->address, instruction->size, flags);
    if (counts && visits->in_step > HOT_VISITS && !span_of(thread, entry->instruction, visits))
        begin_span(thread, entry, visits, flags);
    if (!counts && visits->in_step > HOT_VISITS)
        RUN_HOOKS(mute_instruction, entry->instruction);
}

void trace_add(struct thread *self, const struct logged_access *log, size_t count) {
    struct traced_thread *thread = traced(self);
    bool is_located = false;
    for (const struct logged_access *entry = log; thread && entry < log + count; entry++) {
        struct visits *visits = count_visit(self, thread, entry->instruction);
        struct span *span = visits->in_step > HOT_VISITS ? span_of(thread, entry->instruction, visits) : NULL;
        if (span && extend(thread, span, entry->address, traced_instructions[entry->instruction].size)) {
            thread->calls_libc &= traced_instructions[entry->instruction].in_libc;
            continue;
        }
        if (accesses.count >= MAX_TRACED_ACCESSES) {
            RUN_HOOKS(mute_instruction, entry->instruction);
            continue;
        }
        if (!is_located)
            locate(self, thread);
        is_located = true;
        count_loss(LIMIT_TRACED_ACCESSES, ++accesses.count == MAX_TRACED_ACCESSES);
        take_entry(self, thread, entry, visits);
    }
}

void trace_add_range(struct thread *self, uintptr_t start, size_t size, bool is_write) {
    struct traced_thread *thread = traced(self);
    if (!thread)
        return;
    thread->calls_libc = false;
    if (is_write)
        lock_set_note_overwritten(self, start, size);
    if (!thread->latest.at.instruction || (self->allocating && !self->freeing) ||
        accesses.count >= MAX_TRACED_ACCESSES)
        return;
    count_loss(LIMIT_TRACED_ACCESSES, ++accesses.count == MAX_TRACED_ACCESSES);
    add(&thread->latest, start, size, relevance_of(thread) | (is_write ? ACCESS_WRITE : 0));
}

void trace_forget(struct thread *self, uintptr_t start, size_t size) {
    trace_end_stretch(self);
    history_forget(start, size);
}
