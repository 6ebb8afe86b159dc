// Reverses each conflict that a trace saw: pauses the earlier thread at its access, and lets the later one go
// first. `pairs` also stops that one just past its own access, for races in which both must be caught
// halfway.
#include "search/orders.h"

#include <math.h>

// What each side of a conflict adds to its cost.
#define BOOKKEEPING_COST 4.0 // The interpreter's own, such as starting a thread, is well tested.
#define ATOMIC_COST 1.5      // Its author knew of the other thread.
#define LOCKED_COST 5.0      // An inline lock seems to cover both sides.
#define GUARDED_COST 2.0 // Its author knew of the other thread, and only the order of two regions is open.
#define VAGUE_COST 1.5   // It may not have touched the word at all.
#define IMPORT_COST 2.0  // Other threads mostly wait for an import.
#define CHECK_COST 1.0   // Neither side wrote, so a race is only a guess.

#define EXTENSION_BONUS 2.0 // The interpreter has had far more testing than the code that it calls.
#define RARITY_BONUS 1.0    // for each halving of the threads that come there
#define OFF_FOCUS_COST 4.0
#define OTHER_CONTEXT_COST 0.7 // for each doubling of the tries that the pair has had under any Python code
#define SPLIT_BONUS 0.5      // An unlocked `inc [memory]` that meets a write is almost surely a lost update.
#define NEXT_ACCESS_COST 1.0 // Stopping just after the access comes second to stopping before it.
#define PAIR_COST 1.0        // Two pauses come after one.
#define LATER_STOP_COST 2.0  // The second thread is stopped ever further from the conflict.
#define LEAST_RANKING 0.4    // the part of its cost that a conflict has in the smallest traces
enum {
    MANY_CONFLICTS = 512,
    COMMON_VISITS = 8,  // An instruction that has run more often is no more common than this.
    SLOW_VISITS = 1000, // Each visit before the chosen one costs a trap, and this many take as long as a run.
};

static double cost_of_access(unsigned flags) {
    return (flags & ACCESS_BOOKKEEPING ? BOOKKEEPING_COST : 0) + (flags & ACCESS_ATOMIC ? ATOMIC_COST : 0) +
           (flags & ACCESS_LOCKED ? LOCKED_COST : 0) + (flags & ACCESS_CHECKS ? CHECK_COST : 0) +
           (flags & ACCESS_GUARDED ? GUARDED_COST : 0) + (flags & ACCESS_VAGUE ? VAGUE_COST : 0) +
           (flags & ACCESS_IMPORT ? IMPORT_COST : 0);
}

// NAN once this pair of instructions has had its turns.
static double cost_of(struct searcher *searcher, const struct observation *observation,
                      const struct conflict *conflict) {
    uint64_t pair = hash_pair(hash_pair(conflict->first.pc.offset, conflict->second.pc.offset),
                              conflict->flags & ACCESS_BOOKKEEPING);
    // An extension's own conflict that no lock covers is nearly always a bug, and shows only in some states.
    // So each traced tape gives it its turns afresh.
    if (is_extensions_own(searcher, conflict) && !(conflict->other_flags & (ACCESS_LOCKED | ACCESS_GUARDED)))
        pair = hash_pair(pair, plan_hash(&observation->base->plan));
    uint32_t here = counter_add(&searcher->seen, hash_pair(pair, conflict->context));
    if (here >= MAX_PAIR_TRIES) {
        searcher_count_loss(searcher, LIMIT_PAIR_TRIES, searcher->strategy == &strategy_conflicts);
        return NAN;
    }
    uint32_t anywhere = counter_add(&searcher->seen, pair);
    bool is_off_focus = searcher_has_focus(searcher) && !(conflict->flags & ACCESS_FOCUS);
    // An instruction that has hardly run is the scenario's own.
    double commonness = log2(fmin(fmax(conflict->visits, 1), COMMON_VISITS)) +
                        log2(1 + (double)conflict->first.nth / SLOW_VISITS);
    double cost = observation->depth + cost_of_access(conflict->flags) +
                  cost_of_access(conflict->other_flags) + log2(1 + here) +
                  OTHER_CONTEXT_COST * log2(1 + anywhere) + commonness + (is_off_focus ? OFF_FOCUS_COST : 0) -
                  RARITY_BONUS * rarity_of(conflict->crowd, observation->base->thread_count - 1);
    cost -= is_extensions_own(searcher, conflict) ? EXTENSION_BONUS : 0;
    // A few conflicts are soon all tried, so their ranking should not hold any of them back for long.
    return cost *
           fmin(fmax(log2((double)observation->conflict_count) / log2(MANY_CONFLICTS), LEAST_RANKING), 1);
}

// Under a common lock, the thread has to stop before it takes that.
static struct visit stop_for(const struct conflict *conflict) {
    return conflict->other_flags & ACCESS_GUARDED ? conflict->before_lock : conflict->first;
}

static struct lead reversal(struct searcher *searcher, const struct observation *observation,
                            const struct conflict *conflict, struct visit visit, double cost) {
    struct lead lead = {observation->base,
                        {pause_at_visit(conflict->thread, visit)},
                        (float)cost,
                        .is_aimed = (conflict->flags | conflict->other_flags) & ACCESS_AIMED};
    lead.added[0].other = conflict->other_thread + 1;
    lead.added[0].value = hold_for(searcher, observation->base);
    return lead;
}

static void learn_reversals(struct searcher *searcher, const struct observation *observation) {
    for (size_t i = 0; i < observation->conflict_count; i++) {
        const struct conflict *conflict = &observation->conflicts[i];
        double cost = cost_of(searcher, observation, conflict);
        if (isnan(cost))
            continue;
        searcher_note_chance(searcher, conflict->first.pc.offset);
        searcher_queue(searcher, reversal(searcher, observation, conflict, stop_for(conflict), cost));
        if (conflict->other_flags & ACCESS_GUARDED)
            continue;
        if ((conflict->flags & ACCESS_SPLITS) && (conflict->other_flags & ACCESS_WRITE)) {
            struct lead split =
                reversal(searcher, observation, conflict, conflict->first, cost - SPLIT_BONUS);
            split.added[0].value |= PAUSE_SPLITS;
            searcher_queue(searcher, split);
        }
        if (conflict->next.nth)
            searcher_queue(
                searcher, reversal(searcher, observation, conflict, conflict->next, cost + NEXT_ACCESS_COST));
    }
}

static void learn_pairs(struct searcher *searcher, const struct observation *observation) {
    for (size_t i = 0; i < observation->conflict_count; i++) {
        const struct conflict *conflict = &observation->conflicts[i];
        double cost = cost_of(searcher, observation, conflict);
        if (isnan(cost))
            continue;
        struct lead lead = reversal(searcher, observation, conflict, stop_for(conflict), cost + PAIR_COST);
        bool is_guarded = conflict->other_flags & ACCESS_GUARDED;
        struct visit after =
            is_guarded ? (struct visit){.nth = conflict->other_unlock_step} : conflict->after_second;
        lead.added[1] = pause_at_visit(conflict->other_thread, after);
        lead.added[1].other = conflict->thread + 1;
        if (after.nth)
            searcher_queue(searcher, lead);
        // Or a little later, when it has put what it took to use.
        lead.added[1].pc = (struct module_pc){0};
        lead.added[1].since = 0;
        for (uint32_t later = 1; !is_guarded && later <= 4; later *= 4) {
            lead.added[1].step = conflict->other_step + later;
            searcher_queue(searcher, lead);
            lead.cost += LATER_STOP_COST;
        }
    }
}

// A race that one reversal shows is among the first. After those, sampling deserves more of the time.
const struct strategy strategy_conflicts = {"conflicts", LEVER_SCHEDULE, 8, learn_reversals, .tires = true};
const struct strategy strategy_pairs = {"pairs", LEVER_SCHEDULE, 3, learn_pairs, .tires = true};
