// Shared by the strategies that schedule.
#pragma once

#include "search/strategy.h"

// In a longer run, a pause needs a hold to outlast the other threads.
enum { STEPS_IN_A_QUANTUM = 100000 };
// Just under the second from which a timeout may not run out early.
enum { LONGEST_HOLD_MS = 999 };
// A trace that finds fewer has seen little but the starting of threads.
enum { FEW_CONFLICTS = 16 };

// Queues the plainest orders in which the threads of the baseline could run, in this mode.
void orders_queue(struct searcher *searcher, const struct observation *baseline, enum run_mode mode);
// Whether stopping a thread at this point lets another do anything that a nearby point would not.
bool is_worth_a_pause(const struct event *event);
// A pause long enough for the run's other threads to finish, and sometimes for their sleeps to end.
uint16_t hold_for(struct searcher *searcher, const struct base *base);

// Whether both accesses are made by code that a Python interpreter calls.
bool is_extensions_own(const struct searcher *searcher, const struct conflict *conflict);
// Starts an invented tape with the faults and data of another, for a new schedule.
void plan_keep_faults(struct plan *plan, const struct plan *from);
// Invents a uniform interleaving of the scheduling points, for a target of which no trace has shown anything.
bool sampling_uniform_points(struct searcher *searcher, struct proposal *proposal);

static inline bool visits_equal(struct visit first, struct visit second) {
    return pc_equals(first.pc, second.pc) && first.nth == second.nth && first.since == second.since;
}

static inline struct choice pause_at_visit(uint16_t thread, struct visit visit) {
    return (struct choice){CHOICE_PAUSE, thread, .step = visit.nth, .pc = visit.pc, .since = visit.since};
}
