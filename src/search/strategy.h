// Strategies write tapes; they never touch a run. One that enumerates looks at runs as they end, and queues
// leads: an earlier tape plus a choice or two. One that samples invents a tape on demand. Some do both.
#pragma once

#include "exec/plan.h"
#include "model/channel.h"
#include "util/counter.h"
#include "util/random.h"

struct proposal {
    struct plan plan;
    enum run_mode mode;
    bool is_root;  // All of its events are worth a look, and not only the new ones.
    bool is_aimed; // It acts inside the code that a report names.
    size_t searcher;
};

// A tape that leads are built on, with what its run showed.
struct base {
    struct plan plan;
    size_t uses; // by queued leads and the corpus
    uint64_t steps;
    uint32_t thread_count, data_used;
    bool has_sleepers;
    VEC(struct event) events; // kept for the corpus only, as are the conflicts
    VEC(struct conflict) conflicts;
};

// A run that has ended without a finding. Everything is borrowed.
struct observation {
    const struct proposal *proposal;
    const struct channel *channel;
    struct base *base;
    const struct event *events;
    const uint16_t *visits; // for each event: how often the run had been at its site before
    size_t event_count;
    size_t first_new; // Events before the last choice repeat an earlier run.
    size_t new_sites;
    double depth; // a cost for the choices that the tape already has
};

// The lowest cost is tried first. A cost of 3 more means about half as promising.
struct lead {
    struct base *base; // NULL for the empty tape
    struct choice added[3];
    float cost;
    uint8_t mode;
    bool is_root, is_aimed;
};

struct search;

// A strategy's part of one search.
struct searcher {
    const struct strategy *strategy;
    struct search *search;
    struct random *random;
    struct counter seen; // for the strategy's own use
    VEC(struct lead) leads;
    double clock, yield;
    size_t runs;
};

struct strategy {
    const char *name;
    enum lever lever;
    double share; // of the time, against the other strategies
    void (*learn)(struct searcher *searcher, const struct observation *observation);
    bool (*invent)(struct searcher *searcher, struct proposal *proposal);
};

extern const struct strategy strategy_trace, strategy_conflicts, strategy_points, strategy_pairs,
    strategy_pos, strategy_uniform, strategy_pct, strategy_walk, strategy_stress, strategy_gc, strategy_alloc,
    strategy_finalizer, strategy_signal, strategy_stack, strategy_shutdown, strategy_mix, strategy_data;

// What the search offers its strategies.
void searcher_queue(struct searcher *searcher, struct lead lead);
// Queues `choice` at the event's step, on top of the observed tape.
void searcher_queue_at(struct searcher *searcher, const struct observation *observation,
                       const struct event *event, struct choice choice, double cost);
// The cost of acting at this event, or a negative number if the place has had its turns. Places are told
// apart by site and `context`: new sites come first, then their later visits, then the same sites on other
// tapes.
double searcher_event_cost(struct searcher *searcher, const struct observation *observation, size_t index,
                           uint64_t context);
// Counts a distinct place where the searcher's lever can act.
void searcher_note_chance(struct searcher *searcher, uint64_t place);
// A tape of the corpus, or NULL. `traced`: one whose run found conflicts.
const struct base *searcher_pick_base(struct searcher *searcher, bool traced);
const struct abilities *searcher_abilities(const struct searcher *searcher);
uint32_t searcher_levers(const struct searcher *searcher);
bool searcher_has_focus(const struct searcher *searcher);
// The first run of the search.
static inline bool is_baseline(const struct observation *observation) {
    return observation->proposal->searcher == SIZE_MAX;
}
