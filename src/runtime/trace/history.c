#include "runtime/trace/history.h"

#include "runtime/trace/crowds.h"
#include "runtime/trace/lock_sets.h"
#include "runtime/trace/order.h"
#include "runtime/trace/publish.h"

enum {
    // Each time that a word changes threads, this many accesses to it are checked, and this many kept.
    CHECKED_ACCESSES = 4,
    KEPT_ACCESSES = 24,
    EARLY_VISITS = 3,   // The first visits to an instruction are always kept and checked.
    LONGEST_WALK = 160, // through one history
    CROWDED_WALK = 40,  // for an access that many threads make
    MOST_CELLS = 32,    // for one access; a longer one goes into cells of the next level
};

static struct {
    struct access *accesses; // Number 0 is not used.
    uint32_t count, time;
    bool has_ranges;
    uint32_t unfollowed[MAX_TRACED_THREADS]; // Each thread's accesses from here on have no `next` yet.
} history;

bool history_start(void) {
    history.accesses = trace_reserve((size_t)MAX_KEPT_ACCESSES * sizeof *history.accesses);
    history.count = 1;
    return history.accesses && shadow_start();
}

static uintptr_t end_of(const struct access *access) {
    return access->start + access->size;
}

static bool overlaps(const struct access *access, uintptr_t start, uintptr_t end) {
    return access->size && access->start < end && start < end_of(access);
}

static int level_for(size_t size) {
    int level = 0;
    while (size > MOST_CELLS * shadow_cell_size(level))
        level++;
    return level;
}

// In check-then-act the second thread finds the deed done and writes nothing. Had it come first, it would
// have.
static bool is_check_for(const struct access *read, const struct access *write) {
    return write && write->thread == read->thread && write->context == read->context &&
           !(write->flags & ACCESS_ATOMIC) && !read->conflict;
}

// Returns whether another thread has touched the access's bytes.
static bool look_for_rivals(const struct cell *cell, struct access *access) {
    struct access *rivals[LONGEST_WALK];
    const struct access *write = NULL; // the next after `old`
    size_t count = 0, budget = crowd_is_large(access) ? CROWDED_WALK : LONGEST_WALK;
    bool has_met = false;
    for (uint32_t index = cell->latest; index && budget--; index = history.accesses[index].earlier) {
        struct access *old = &history.accesses[index];
        if (old->thread == access->thread || !overlaps(old, access->start, end_of(access)))
            continue;
        has_met = true;
        if (old->holds_gil && access->holds_gil)
            continue;
        write = old->flags & ACCESS_WRITE ? old : write;
        if (((old->flags | access->flags) & ACCESS_WRITE || is_check_for(old, write)) &&
            !order_is_fixed(old, access->thread))
            rivals[count++] = old;
    }
    while (count--) // The oldest go first, since a pause at an early visit is the cheapest.
        publish_conflict(rivals[count], access);
    return has_met;
}

static bool may_conflict(const struct cell *cell, const struct access *access) {
    return (cell->is_shared || cell->owner != access->thread + 1) &&
           (cell->is_written || (access->flags & ACCESS_WRITE)) &&
           (cell->is_touched_without_gil || !access->holds_gil);
}

// Returns whether the cell changed owners.
static bool claim(struct cell *cell, const struct access *access) {
    if (cell->owner == access->thread + 1)
        return false;
    cell->is_shared |= cell->owner != 0;
    cell->owner = (uint16_t)(access->thread + 1);
    cell->kept = cell->has_checked_write = 0;
    return true;
}

static void link_last(struct cell *cell) {
    struct access *kept = &history.accesses[history.count];
    kept->earlier = cell->latest;
    cell->latest = history.count++;
    cell->kept += cell->kept < UINT8_MAX;
    cell->is_written |= (kept->flags & ACCESS_WRITE) != 0;
    cell->is_touched_without_gil |= !kept->holds_gil;
}

static void keep(struct cell *cell, const struct access *access) {
    const struct access *last = &history.accesses[cell->latest];
    if (last->thread == access->thread && last->at.instruction == access->at.instruction &&
        last->at.nth == access->at.nth && last->at.since == access->at.since &&
        last->start == access->start && last->size >= access->size &&
        !(access->flags & ~last->flags & ACCESS_WRITE))
        return; // One call into libc has touched it again.
    struct access *kept = &history.accesses[history.count];
    *kept = *access;
    kept->clock = order_clock(access->thread);
    kept->locks = lock_set_of(access->thread);
    if (!history.unfollowed[access->thread])
        history.unfollowed[access->thread] = history.count;
    link_last(cell);
}

struct word_check {
    struct access *access;
    struct cell *word;
};

static void check_range_above(struct cell *cell, int level, void *context) {
    (void)level;
    struct word_check *check = context;
    if ((cell->is_shared || cell->owner != check->access->thread + 1) && look_for_rivals(cell, check->access))
        check->word->is_under_range = true;
}

static void add_word(struct access *access) {
    struct cell *cell = shadow_cell(access->start, 0);
    bool is_new_owner = claim(cell, access), is_early = access->visits <= EARLY_VISITS,
         is_first_write = (access->flags & ACCESS_WRITE) && !cell->has_checked_write;
    if (cell->kept < (is_early ? UINT8_MAX : CHECKED_ACCESSES) || is_first_write) {
        if (may_conflict(cell, access))
            look_for_rivals(cell, access);
        if (history.has_ranges && (is_new_owner || cell->is_under_range))
            shadow_each(access->start, end_of(access), 1, check_range_above,
                        &(struct word_check){access, cell});
        cell->has_checked_write |= is_first_write;
    }
    if (is_early || is_first_write || cell->kept < KEPT_ACCESSES) // The others repeat what the history has.
        keep(cell, access);
}

static void check_under_range(struct cell *cell, int level, void *context) {
    struct access *range = context;
    if (may_conflict(cell, range))
        look_for_rivals(cell, range);
    if (!level && claim(cell, range))
        cell->is_under_range = true;
}

// Keeps the recent quarter of the history, and another quarter of accesses by code that has hardly run.
static void end_window(void) {
    enum { QUARTER = MAX_KEPT_ACCESSES / 4, ROOM_FOR_RECENT = 40, ROOM_FOR_UNUSUAL = 70 };
    uint32_t count = history.count, recent = count - count / 4, unusual = 0;
    for (uint32_t index = count; --index;) {
        struct access *access = &history.accesses[index];
        bool is_unusual = access->size && unusual < QUARTER &&
                          (access->visits <= EARLY_VISITS || crowd_place_is_new(access->place));
        unusual += is_unusual;
        access->earlier = is_unusual ? ROOM_FOR_UNUSUAL : index >= recent ? ROOM_FOR_RECENT : 0;
    }
    shadow_clear();
    fill_bytes(history.unfollowed, 0, sizeof history.unfollowed);
    history.count = 1;
    for (uint32_t index = 1; index < count; index++) {
        struct access access = history.accesses[index];
        if (!access.size || shadow_percent_used() >= access.earlier) {
            count_loss(LIMIT_KEPT_ACCESSES, access.size != 0);
            continue;
        }
        struct cell *cell = shadow_cell(access.start, access.level);
        claim(cell, &access);
        cell->is_under_range = history.has_ranges;
        history.accesses[history.count] = access;
        link_last(cell);
    }
}

void history_add(struct access *access, uintptr_t start, uint32_t size) {
    if (history.count + MOST_CELLS + 1 >= MAX_KEPT_ACCESSES || shadow_is_full())
        end_window();
    int level = level_for(size);
    access->start = start;
    access->size = size;
    access->level = level;
    access->time = ++history.time;
    access->is_shared = false;
    if (level)
        shadow_each(start, start + size, 0, check_under_range, access);
    history.has_ranges |= level;
    for (uintptr_t end = start + size, next; access->start < end; access->start = next) {
        next = (access->start | (shadow_cell_size(level) - 1)) + 1;
        access->size = (uint32_t)((next < end ? next : end) - access->start);
        if (!level) {
            add_word(access);
            continue;
        }
        struct cell *cell = shadow_cell(access->start, level);
        claim(cell, access);
        keep(cell, access);
    }
}

void history_follow(const struct thread *self, struct execution next) {
    for (uint32_t index = history.unfollowed[self->id];
         index && index < history.count && history.accesses[index].thread == self->id; index++) {
        history.accesses[index].next = next;
        if (history.accesses[index].conflict)
            publish_next(&history.accesses[index]);
    }
    history.unfollowed[self->id] = 0;
}

struct range {
    uintptr_t start, end;
};

// A range that is partly forgotten keeps its longer side.
static void cut(struct access *access, const struct range *gone) {
    intptr_t before = (intptr_t)(gone->start - access->start), after = (intptr_t)(end_of(access) - gone->end);
    if (after > before && after > 0)
        access->start = gone->end;
    access->size = before <= 0 && after <= 0 ? 0 : (uint32_t)(after > before ? after : before);
}

static void forget_cell(struct cell *cell, int level, void *context) {
    const struct range *gone = context;
    int budget = LONGEST_WALK;
    for (uint32_t *link = &cell->latest; *link && (!level || budget--);) {
        struct access *access = &history.accesses[*link];
        if (!level)
            access->size = 0;
        else if (overlaps(access, gone->start, gone->end))
            cut(access, gone);
        if (access->size)
            link = &access->earlier;
        else
            *link = access->earlier;
    }
    if (!cell->latest)
        *cell = (struct cell){0};
}

void history_forget(uintptr_t start, size_t size) {
    if (history_covers(start) && history_covers(size) && history_covers(start + size))
        shadow_each(start, start + size, 0, forget_cell, &(struct range){start, start + size});
}
