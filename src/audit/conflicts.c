#include "audit/conflicts.h"

#include "util/counter.h"
#include "util/random.h"

#include <glib.h>
#include <math.h>

enum lead_kind {
    LEAD_SPLIT = STOP_KIND_COUNT, // between the read and the write of one instruction
    LEAD_TWO_STOPS,               // The second call is stopped too, just after its own access.
    LEAD_REENTRY,                 // The second call is made from the first one's callback.
    LEAD_KIND_COUNT
};
static const double kind_costs[LEAD_KIND_COUNT] = {
    [STOP_AFTER] = 0.5, [STOP_MIDWAY] = -0.5, [LEAD_TWO_STOPS] = 3, [LEAD_REENTRY] = 1.5};

#define OFF_FOCUS_COST 2.5 // The interpreter has had far more testing than the code that calls it.
#define ATOMIC_COST 1.0    // Its author knew of the other thread.
#define LOCKED_COST 5.0    // Both hold a lock, which is most likely the same one.
#define FREE_BONUS 1.5     // What is freed under a thread soon crashes it.
#define CHANGED_COST 1.0   // Many projects do not support that kind of sharing.
#define WRAPPER_COST 1.0   // A call through Python mostly repeats a direct one.
#define SELF_BONUS 2.5     // Threads that share an object mostly make the same call on it.
#define SPECIAL_COST 1.5   // See struct callable.
#define CROWD_COST 1.0 // for each doubling of the calls that touch a line of global memory, and of its turns
#define SERIAL_COST \
    4.0 // All of the first call's conflicts are on one side of the stop, as in a serial order.
#define REREAD_BONUS 1.5 // The call has read this before, and may trust what it saw then.
#define FAILURE_COST 1.5 // for each doubling of a callable's failed pairs: more are likely to be the same bug
#define FAMILY_COST 0.5  // for each doubling of the failed pairs, and of the turns, of its whole type
#define STOP_TURN_COST 2.0  // These three are for each doubling of the turns: of a stop,
#define RIVAL_TURN_COST 1.5 // of that stop against one instruction,
#define CALL_TURN_COST 0.75 // and of a callable.
enum { RIVALS_LOOKED_AT = 48, SHOTS_WITH_ITSELF = 4, MOST_SPANS = 1 << 18 };

struct kept_touch {
    struct touch touch;
    const struct use *use;
    struct cell *cell;
    uint32_t first_of_use; // A use's touches are kept together, in the order in which it made them.
    uint8_t queued;        // a bit for each kind of lead
    bool rereads;
};

// All that touch one region.
struct cell {
    VEC(uint32_t) writers, all;
    uint32_t uses, turns;
};

struct touch_lead {
    float cost;
    uint32_t touch;
    uint8_t kind, turns;
};

struct conflicts {
    struct conflict_options options;
    VEC(struct kept_touch) touches;
    GHashTable *cells, *spans;
    GSequence *leads; // the cheapest first
    struct counter twins, turns, made;
    struct counter
        runners; // the callables in which each of the interpreter's instructions touches global memory
};

static void cell_free(void *data) {
    struct cell *cell = data;
    VEC_FREE(&cell->writers);
    VEC_FREE(&cell->all);
    free(cell);
}

struct conflicts *conflicts_create(const struct conflict_options *options) {
    struct conflicts *conflicts = xalloc(sizeof *conflicts);
    *conflicts = (struct conflicts){*options, .cells = g_hash_table_new_full(NULL, NULL, NULL, cell_free),
                                    .spans = g_hash_table_new(NULL, NULL), .leads = g_sequence_new(NULL)};
    return conflicts;
}

static void lead_free(void *lead, void *unused) {
    (void)unused;
    free(lead);
}

void conflicts_free(struct conflicts *conflicts) {
    if (!conflicts)
        return;
    VEC_FREE(&conflicts->touches);
    g_hash_table_destroy(conflicts->cells);
    g_hash_table_destroy(conflicts->spans);
    g_sequence_foreach(conflicts->leads, lead_free, NULL);
    g_sequence_free(conflicts->leads);
    counter_free(&conflicts->twins);
    counter_free(&conflicts->turns);
    counter_free(&conflicts->made);
    counter_free(&conflicts->runners);
    free(conflicts);
}

static int by_cost(const void *first, const void *second, void *unused) {
    const struct touch_lead *one = first, *other = second;
    (void)unused;
    if (one->cost != other->cost)
        return one->cost < other->cost ? -1 : 1;
    return one->touch != other->touch ? (one->touch < other->touch ? -1 : 1) : one->kind - other->kind;
}

static bool writes(const struct kept_touch *kept) {
    return kept->touch.access & ACCESS_WRITE;
}

static bool overlap(const struct kept_touch *one, const struct kept_touch *other) {
    return one->touch.start < other->touch.end && other->touch.start < one->touch.end;
}

static bool are_rivals(const struct kept_touch *one, const struct kept_touch *other) {
    return (writes(one) || writes(other)) && overlap(one, other);
}

static struct stop stop_of(const struct kept_touch *kept, unsigned kind) {
    if (kind == LEAD_REENTRY)
        return (struct stop){{.nth = kept->use->has_callback}, kept->touch.code};
    struct stop stop = kept->touch.stops[kind < STOP_KIND_COUNT ? kind : STOP_BEFORE];
    if (kind == LEAD_SPLIT && !(writes(kept) && (kept->touch.access & ACCESS_SPLITS) && stop.visit.pc.module))
        stop.visit.nth = 0;
    return stop;
}

static uint64_t stop_key(const struct kept_touch *kept, unsigned kind) {
    unsigned family = kind < STOP_KIND_COUNT ? 0 : kind;
    return hash_pair(stop_of(kept, kind).code, family << 1 | (kept->touch.flags & TOUCH_SUBJECT));
}

static double callable_cost(const struct callable *callable) {
    return FAILURE_COST * log2(1 + (double)callable->failed_pairs) +
           FAMILY_COST * log2(1 + (double)callable->family->family_failures / 2) +
           (callable->is_native ? 0 : WRAPPER_COST) + callable->is_special * SPECIAL_COST;
}

// What most calls touch is an allocator's or a free list's, and has long been tested.
// So has an instruction of the interpreter's that most calls run, such as one that fills a cache.
static double crowd_cost(const struct conflicts *conflicts, const struct kept_touch *kept) {
    const struct cell *cell = kept->cell;
    double runners = counter_get(&conflicts->runners, hash_word(kept->touch.code));
    return kept->touch.flags & TOUCH_SUBJECT
               ? 0
               : CROWD_COST *
                     log2((1 + cell->uses / 8.0) * (1 + cell->turns / 8.0) * (1 + runners * runners / 8));
}

static double lead_cost(const struct conflicts *conflicts, const struct touch_lead *lead) {
    const struct kept_touch *kept = &conflicts->touches.items[lead->touch];
    const struct callable *callable = kept->use->callable;
    return kind_costs[lead->kind] + (kept->touch.access & ACCESS_FOCUS ? 0 : OFF_FOCUS_COST) +
           (kept->touch.access & ACCESS_ATOMIC ? ATOMIC_COST : 0) + callable_cost(callable) +
           FAMILY_COST * log2(1 + (double)callable->family->family_schedules / 16) -
           (kept->rereads && lead->kind == STOP_BEFORE ? REREAD_BONUS : 0) + crowd_cost(conflicts, kept) +
           STOP_TURN_COST * log2(1 + counter_get(&conflicts->turns, stop_key(kept, lead->kind))) +
           CALL_TURN_COST * log2(1 + (double)callable->verdict.schedules / 4);
}

static void queue(struct conflicts *conflicts, uint32_t index) {
    struct kept_touch *kept = &conflicts->touches.items[index];
    for (uint8_t kind = 0; kind < LEAD_KIND_COUNT && !kept->use->is_foreign; kind++) {
        if ((kept->queued >> kind & 1) || !stop_of(kept, kind).visit.nth)
            continue;
        struct touch_lead *lead = xalloc(sizeof *lead);
        *lead = (struct touch_lead){.touch = index, .kind = kind};
        lead->cost = (float)(lead_cost(conflicts, lead) - FREE_BONUS);
        g_sequence_insert_sorted(conflicts->leads, lead, by_cost, NULL);
        kept->queued |= (uint8_t)(1 << kind);
    }
}

static void add_touch(struct conflicts *conflicts, const struct use *use, const struct touch *touch,
                      uint64_t place, uint32_t first_of_use) {
    struct cell *cell = g_hash_table_lookup(conflicts->cells, (void *)place);
    if (!cell)
        g_hash_table_insert(conflicts->cells, (void *)place, cell = xalloc(sizeof *cell));
    uint32_t index = (uint32_t)conflicts->touches.count;
    VEC_PUSH(&conflicts->touches, (struct kept_touch){*touch, use, cell, first_of_use});
    struct kept_touch *kept = &conflicts->touches.items[index];
    for (size_t i = cell->all.count; i && cell->all.items[i - 1] >= first_of_use; i--) {
        const struct kept_touch *earlier = &conflicts->touches.items[cell->all.items[i - 1]];
        kept->rereads |= !writes(earlier) && overlap(earlier, kept) && earlier->touch.code != touch->code;
    }
    cell->uses += !cell->all.count || cell->all.items[cell->all.count - 1] < first_of_use;
    VEC_PUSH(&cell->all, index);
    if (writes(kept))
        VEC_PUSH(&cell->writers, index);
    bool has_rival = false;
    VEC_EACH (other, writes(kept) ? &cell->all : &cell->writers)
        if (are_rivals(kept, &conflicts->touches.items[*other])) {
            has_rival = true;
            queue(conflicts, *other);
        }
    if (has_rival)
        queue(conflicts, index);
}

size_t conflicts_add(struct conflicts *conflicts, const struct use *use, struct touch *touches,
                     size_t count) {
    size_t kept = 0;
    uint32_t first_of_use = (uint32_t)conflicts->touches.count;
    for (const struct touch *touch = touches; touch < touches + count; touch++) {
        bool is_subjects = touch->flags & TOUCH_SUBJECT;
        if (is_subjects ? !use->subject : use->is_foreign)
            continue;
        if (!is_subjects && (touch->flags & TOUCH_BY_INTERPRETER) &&
            !counter_add(&conflicts->runners, hash_pair(touch->code, hash_text(use->callable->name))))
            counter_add(&conflicts->runners, hash_word(touch->code));
        uint64_t place = hash_pair(touch->region, is_subjects ? hash_text(use->subject->text) : 0);
        // Under the GIL, what matters is where the call lets go of it.
        uint64_t stops = touch->flags & TOUCH_HOLDS_GIL
                             ? hash_pair(touch->stops[STOP_BEFORE].code, touch->stops[STOP_AFTER].code)
                             : 0;
        uint64_t twin = hash_pair(hash_pair(place, stops), (uint64_t)touch->code << 32 | touch->start << 2 |
                                                               use->changes << 1 | use->has_callback);
        bool is_full = conflicts->touches.count == MAX_KEPT_TOUCHES;
        if (is_full || counter_add(&conflicts->twins, twin) >= MAX_TWIN_TOUCHES) {
            conflicts->options.losses->of[is_full ? LIMIT_KEPT_TOUCHES : LIMIT_TWIN_TOUCHES]++;
            continue;
        }
        add_touch(conflicts, use, touch, place, first_of_use);
        touches[kept++] = *touch;
    }
    return kept;
}

static uint64_t visit_hash(struct visit visit) {
    return hash_pair((uint64_t)visit.pc.module << 32 | visit.pc.offset,
                     (uint64_t)visit.nth << 32 | visit.since);
}

static struct shot shot_of(const struct kept_touch *kept, const struct kept_touch *rival, unsigned kind) {
    const struct subject *subject = kept->use->subject;
    bool shares = (kept->touch.flags & TOUCH_SUBJECT) ||
                  (subject && subject == rival->use->subject && subject->is_singleton);
    unsigned both = kept->touch.access & rival->touch.access,
             either = kept->touch.access | rival->touch.access;
    struct shot shot = {
        {kind == LEAD_REENTRY ? PROGRAM_REENTRY : PROGRAM_RACE, {kept->use, rival->use}, shares},
        .splits = kind == LEAD_SPLIT,
        .before = kept->touch.stops[STOP_BEFORE].visit,
        .is_bare = kind != LEAD_REENTRY && (both & ACCESS_FOCUS) &&
                   !(either & (ACCESS_ATOMIC | ACCESS_VAGUE)) &&
                   !(kept->touch.flags & (TOUCH_HOLDS_GIL | (rival->touch.flags & TOUCH_HOLDS_LOCK))),
        .accesses = hash_word(kept->touch.code) + hash_word(rival->touch.code)};
    if (kind != LEAD_REENTRY)
        shot.stops[0] = stop_of(kept, kind).visit;
    if (kind == LEAD_TWO_STOPS)
        shot.stops[1] = rival->touch.stops[STOP_AFTER].visit;
    shot.key = hash_pair(hash_pair(program_hash(&shot.program), shot.splits),
                         hash_pair(visit_hash(shot.stops[0]), visit_hash(shot.stops[1])));
    return shot;
}

static bool is_wanted(const struct conflicts *conflicts, const struct shot *shot, unsigned kind) {
    const struct conflict_options *options = &conflicts->options;
    const struct use *first = shot->program.uses[0], *second = shot->program.uses[1];
    enum sharing_kind sharing = program_sharing(&shot->program);
    if (first->is_unusable || second->is_unusable || counter_get(&conflicts->made, shot->key) ||
        (kind == LEAD_TWO_STOPS && !shot->stops[1].nth) ||
        (kind == LEAD_REENTRY && shot->program.shares && !second->changes) ||
        (sharing == SHARING_CHANGED && options->leaves_out_changed))
        return false;
    const struct pair *pair = table_find_pair(options->table, first->callable, second->callable, sharing);
    uint64_t names = hash_word(hash_text(first->callable->name) + hash_text(second->callable->name));
    return !(pair && pair->verdict.mark == MARK_CRASH) &&
           (options->shards < 2 || (long)(names % (uint64_t)options->shards) == options->shard);
}

static bool frees(const struct kept_touch *kept) {
    return writes(kept) && (kept->touch.flags & TOUCH_WHOLE_BLOCK);
}

static uint64_t rival_key(const struct kept_touch *kept, const struct kept_touch *rival, unsigned kind) {
    return hash_pair(stop_key(kept, kind), rival->touch.code);
}

// The first and the last of one use's touches that conflict with another use.
struct span {
    uint32_t first, last;
};

static struct span span_of(const struct conflicts *conflicts, const struct kept_touch *kept,
                           const struct kept_touch *rival) {
    const struct kept_touch *all = conflicts->touches.items, *end = all + conflicts->touches.count;
    void *key = (void *)((uintptr_t)kept->first_of_use << 32 | rival->first_of_use), *known;
    if (g_hash_table_lookup_extended(conflicts->spans, key, NULL, &known))
        return (struct span){(uint32_t)((uintptr_t)known >> 32), (uint32_t)(uintptr_t)known};
    struct span span = {UINT32_MAX, 0};
    GHashTable *cells = g_hash_table_new(NULL, NULL); // to the first of the rival's touches in each
    for (const struct kept_touch *other = all + rival->first_of_use; other < end && other->use == rival->use;
         other++)
        if (!g_hash_table_contains(cells, other->cell))
            g_hash_table_insert(cells, other->cell, (void *)other);
    for (const struct kept_touch *own = all + kept->first_of_use; own < end && own->use == kept->use; own++)
        for (const struct kept_touch *other = g_hash_table_lookup(cells, own->cell);
             other && other < end && other->use == rival->use; other++)
            if (other->cell == own->cell && are_rivals(own, other)) {
                span.last = (uint32_t)(own - all);
                span.first = MIN(span.first, span.last);
                break;
            }
    g_hash_table_destroy(cells);
    if (g_hash_table_size(conflicts->spans) == MOST_SPANS)
        g_hash_table_remove_all(conflicts->spans);
    g_hash_table_insert(conflicts->spans, key, (void *)((uintptr_t)span.first << 32 | span.last));
    return span;
}

// A write may publish memory that no footprint holds, and a loop makes its touch again, so a stop after
// either is never serial.
static bool is_serial(const struct conflicts *conflicts, const struct kept_touch *kept,
                      const struct kept_touch *rival, unsigned kind) {
    uint32_t index = (uint32_t)(kept - conflicts->touches.items);
    if (kept->touch.flags & TOUCH_HOLDS_GIL)
        return false;
    if (kind == STOP_BEFORE)
        return span_of(conflicts, kept, rival).first == index;
    return kind == STOP_AFTER && !writes(kept) && !kept->touch.stops[STOP_MIDWAY].visit.nth &&
           span_of(conflicts, kept, rival).last == index;
}

static bool is_first_with_itself(const struct conflicts *conflicts, const struct shot *shot) {
    const struct callable *callable = shot->program.uses[0]->callable;
    if (callable != shot->program.uses[1]->callable || !shot->program.shares || callable->is_special)
        return false;
    const struct pair *pair =
        table_find_pair(conflicts->options.table, callable, callable, program_sharing(&shot->program));
    return !pair || (pair->verdict.schedules < SHOTS_WITH_ITSELF && pair->verdict.mark <= MARK_RACY);
}

static double rival_cost(const struct conflicts *conflicts, const struct kept_touch *kept,
                         const struct kept_touch *rival, const struct shot *shot, unsigned kind) {
    bool are_locked = kept->touch.flags & rival->touch.flags & TOUCH_HOLDS_LOCK;
    return RIVAL_TURN_COST * log2(1 + counter_get(&conflicts->turns, rival_key(kept, rival, kind))) +
           (are_locked && kind != LEAD_REENTRY && !(kept->touch.flags & TOUCH_HOLDS_GIL) ? LOCKED_COST : 0) -
           (is_first_with_itself(conflicts, shot) ? SELF_BONUS : 0) - (frees(rival) ? FREE_BONUS : 0) +
           (is_serial(conflicts, kept, rival, kind) ? SERIAL_COST : 0) + callable_cost(rival->use->callable) +
           (program_sharing(&shot->program) == SHARING_CHANGED ? CHANGED_COST : 0) +
           CALL_TURN_COST / 2 * log2(1 + (double)rival->use->callable->verdict.schedules / 4);
}

// NULL if none is left. Only some of a crowd are looked at, and each turn begins with others.
static const struct kept_touch *best_rival(const struct conflicts *conflicts, const struct touch_lead *lead,
                                           double *cost) {
    const struct kept_touch *kept = &conflicts->touches.items[lead->touch], *best = NULL;
    const struct cell *cell = kept->cell;
    bool takes_readers = writes(kept) && lead->kind != LEAD_SPLIT && lead->kind != LEAD_REENTRY;
    const uint32_t *others = takes_readers ? cell->all.items : cell->writers.items;
    size_t count = takes_readers ? cell->all.count : cell->writers.count,
           start = hash_pair(lead->touch, lead->turns) >> 1;
    for (size_t i = 0, seen = 0; i < count && seen < RIVALS_LOOKED_AT; i++) {
        const struct kept_touch *rival = &conflicts->touches.items[others[(start + i) % count]];
        if (!are_rivals(kept, rival))
            continue;
        struct shot shot = shot_of(kept, rival, lead->kind);
        if (!is_wanted(conflicts, &shot, lead->kind))
            continue;
        seen++;
        double own = rival_cost(conflicts, kept, rival, &shot, lead->kind);
        if (!best || own < *cost) {
            best = rival;
            *cost = own;
        }
    }
    return best;
}

// Costs only rise, so a lead's is worked out anew when it comes first, and it goes back if that has risen.
bool conflicts_next(struct conflicts *conflicts, struct shot *shot) {
    while (!g_sequence_is_empty(conflicts->leads)) {
        GSequenceIter *first = g_sequence_get_begin_iter(conflicts->leads);
        struct touch_lead *lead = g_sequence_get(first);
        struct kept_touch *kept = &conflicts->touches.items[lead->touch];
        double cost = 0;
        const struct kept_touch *rival = best_rival(conflicts, lead, &cost);
        if (!rival || lead->turns == MAX_RIVALS) {
            conflicts->options.losses->of[LIMIT_RIVALS] += rival != NULL;
            kept->queued &= (uint8_t)~((lead->turns < MAX_RIVALS) << lead->kind);
            g_sequence_remove(first);
            free(lead);
            continue;
        }
        cost += lead_cost(conflicts, lead);
        if (cost > lead->cost + 0.25) {
            lead->cost = (float)cost;
            g_sequence_sort_changed(first, by_cost, NULL);
            continue;
        }
        *shot = shot_of(kept, rival, lead->kind);
        // A read of freed memory can pass unseen, but guard pages are slow.
        shot->wants_guard_pages = frees(rival) && shot->key % 2;
        counter_add(&conflicts->made, shot->key);
        counter_add(&conflicts->turns, stop_key(kept, lead->kind));
        counter_add(&conflicts->turns, rival_key(kept, rival, lead->kind));
        lead->turns++;
        kept->cell->turns++;
        return true;
    }
    return false;
}

void conflicts_skip(struct conflicts *conflicts, uint64_t key) {
    counter_add(&conflicts->made, key);
}

size_t conflicts_leads_left(const struct conflicts *conflicts) {
    return (size_t)g_sequence_get_length(conflicts->leads);
}
