// The `schedule` lever. Pauses a thread at each distinct scheduling point: locks, waits, GIL hand-overs and
// instrumented accesses.
#include "search/orders.h"

enum {
    FEW_THREADS = 3,      // With more, it matters who goes next.
    GIL_DROP_COST = -3,   // Under the GIL, its hand-overs are where nearly all races lie.
    GIL_TAKE_COST = 4,    // It is mostly the other half of a drop.
    UNLIKELY_COST = 5,    // No Python thread can run here, or the call is an allocator's or a clock's.
    HOLD_COST = 1,        // A pause that also lets sleeps end comes after the plain one.
    EQUIVALENT_COST = 5,  // A pause at the next point most likely has the same effect.
    BLOCKS_COST = 3,      // The thread is about to give way by itself.
    INVERSION_COST = -12, // It ranks above cheaper runs even where it comes early in a long one.
    INVERSION_TRIES = 3,
    GUARDED_RUN_COST = 1 // The empty tape with guard pages shows a bad read that needs no lever.
};
#define HELD_LOCK_BONUS 0.5 // Pausing a lock's holder is how lock orders get inverted.
#define GIL_ORDER_BONUS 2.0 // more, if it is letting go of the GIL: whoever takes that may want the lock
#define RARITY_BONUS 1.0    // for each halving of the threads that come there

// Beside a library's pool, Python's every instruction is a hand-over that nobody takes up.
static bool several_use_gil(const struct observation *observation) {
    const struct event *first = NULL, *end = observation->events + observation->event_count;
    for (const struct event *event = observation->events; event < end; event++) {
        if (event->kind == POINT_GIL_TAKE && first && event->thread != first->thread)
            return true;
        first = !first && event->kind == POINT_GIL_TAKE ? event : first;
    }
    return false;
}

static double cost_of_kind(const struct event *event, bool is_gil_shared) {
    switch (event->kind) {
    case POINT_GIL_DROP:
        return is_gil_shared ? GIL_DROP_COST : UNLIKELY_COST;
    case POINT_ACCESS:
        return 0;
    case POINT_SYNC:
    case POINT_WOKE:
        return event->flags & EVENT_HOLDS_GIL ? UNLIKELY_COST : 0;
    case POINT_GIL_TAKE:
        return GIL_TAKE_COST;
    default:
        return UNLIKELY_COST;
    }
}

static double bonus_for_locks(const struct event *event) {
    double held = event->kind == POINT_GIL_DROP ? HELD_LOCK_BONUS + GIL_ORDER_BONUS : HELD_LOCK_BONUS;
    return event->flags & EVENT_HOLDS_LOCK ? held : 0;
}

// Between a thread's points the traces find what matters. So in native code a pause right after one call
// differs from one right before the next only in what they have tried already.
static double cost_of_equivalence(const struct searcher *searcher, const struct observation *observation,
                                  size_t index) {
    const struct event *event = &observation->events[index], *next = event + 1;
    if (searcher_abilities(searcher)->python || index + 1 == observation->event_count)
        return 0;
    if (next->thread != event->thread)
        return event->kind == POINT_SYNC && !(event->flags & EVENT_HOLDS_LOCK) ? BLOCKS_COST : 0;
    return event->kind == POINT_WOKE && next->kind == POINT_SYNC && next->step == event->step + 1
               ? EQUIVALENT_COST
               : 0;
}

// The kinds of thread, where a kind is the set of sites that a thread visits.
struct kinds {
    size_t count;
    uint8_t of[MAX_COUNTED_THREADS];        // 1 + its kind, or 0
    size_t last_event[MAX_COUNTED_THREADS]; // of each thread
};

static void find_kinds(struct searcher *searcher, const struct observation *observation,
                       struct kinds *kinds) {
    uint64_t sites[MAX_COUNTED_THREADS] = {0}, known[MAX_THREAD_KINDS];
    struct counter visited = {0};
    for (size_t i = 0; i < observation->event_count; i++) {
        const struct event *event = &observation->events[i];
        if (event->thread >= MAX_COUNTED_THREADS)
            continue;
        kinds->last_event[event->thread] = i;
        uint32_t place = observation->ranks[i].place;
        if (!observation->ranks[i].visit && !counter_add(&visited, (uint64_t)place << 16 | event->thread))
            sites[event->thread] += place;
    }
    counter_free(&visited);
    for (uint16_t id = 1; id < (uint16_t)MAX_COUNTED_THREADS; id++) {
        size_t kind = 0;
        while (kind < kinds->count && known[kind] != sites[id])
            kind++;
        if (sites[id] && kind == MAX_THREAD_KINDS) {
            searcher_count_loss(searcher, LIMIT_THREAD_KINDS, is_baseline(observation));
        } else if (sites[id]) {
            kinds->count += kind == kinds->count;
            known[kind] = sites[id];
            kinds->of[id] = (uint8_t)(kind + 1);
        }
    }
}

// In a crowd the next in line is most likely a twin, which would close the window again. So the first thread
// of each other kind that has not finished gets a turn to go first.
static void queue_other_kinds(struct searcher *searcher, const struct observation *observation,
                              const struct kinds *kinds, size_t index, double cost) {
    const struct event *event = &observation->events[index];
    unsigned taken = 1; // a bit for each kind, and one for none
    for (uint16_t id = 1; kinds->count && id < observation->base->thread_count && id < MAX_COUNTED_THREADS;
         id++) {
        if (id == event->thread || kinds->last_event[id] < index || (taken >> kinds->of[id] & 1))
            continue;
        taken |= 1u << kinds->of[id];
        if (id != event->thread + 1)
            searcher_queue_at(searcher, observation, event,
                              (struct choice){.kind = CHOICE_PAUSE, .other = id + 1}, cost);
    }
}

// The commonest hang in big libraries, so it does not queue behind the thousands of other hand-overs.
static void queue_inversion(struct searcher *searcher, const struct observation *observation,
                            const struct event *event, uint16_t hold) {
    uint32_t tries = counter_add(&searcher->seen, hash_pair(event->site, ~(uint64_t)event->runnable));
    if (tries < INVERSION_TRIES)
        searcher_queue_at(searcher, observation, event, (struct choice){.kind = CHOICE_PAUSE, .value = hold},
                          observation->depth + INVERSION_COST + HALVING_COST * tries);
}

static void learn(struct searcher *searcher, const struct observation *observation) {
    struct kinds kinds = {0};
    bool is_gil_shared = several_use_gil(observation),
         is_long = observation->base->steps > STEPS_IN_A_QUANTUM;
    if (observation->base->thread_count > FEW_THREADS)
        find_kinds(searcher, observation, &kinds);
    if (is_baseline(observation))
        orders_queue(searcher, observation, MODE_PLAIN);
    if (is_baseline(observation) && searcher_abilities(searcher)->own_heap)
        searcher_queue(searcher, (struct lead){.added = {{.kind = CHOICE_HEAP, .value = HEAP_GUARD}},
                                               .cost = GUARDED_RUN_COST});
    for (size_t i = observation->first_new; i < observation->event_count; i++) {
        const struct event *event = &observation->events[i];
        if (event->inverts_gil_order && is_worth_a_pause(event))
            queue_inversion(searcher, observation, event, is_long ? LONGEST_HOLD_MS : 0);
        // The same site is worth another try when other threads are ready.
        double cost =
            is_worth_a_pause(event) ? searcher_event_cost(searcher, observation, i, event->runnable) : -1;
        if (cost < 0)
            continue;
        cost += cost_of_kind(event, is_gil_shared) + cost_of_equivalence(searcher, observation, i) -
                bonus_for_locks(event) - RARITY_BONUS * observation->ranks[i].rarity;
        searcher_queue_at(searcher, observation, event,
                          (struct choice){.kind = CHOICE_PAUSE, .value = is_long ? LONGEST_HOLD_MS : 0},
                          cost);
        queue_other_kinds(searcher, observation, &kinds, i, cost);
        if ((event->flags & EVENT_SLEEPER) && !is_long)
            searcher_queue_at(searcher, observation, event,
                              (struct choice){.kind = CHOICE_PAUSE, .value = LONGEST_HOLD_MS},
                              cost + HOLD_COST);
    }
}

const struct strategy lever_strategy_schedule = {"points", LEVER_SCHEDULE, 3, learn};
