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
    double seconds; // This and `trace` go into the run's request.
    struct trace_request trace;
    double began;
    double duration, price; // What its searcher was charged for, in usual runs, and how much for each.
};

static inline bool is_traced(const struct proposal *proposal) {
    return proposal->mode == MODE_TRACE_CONFLICTS || proposal->mode == MODE_TRACE_INSTRUCTIONS;
}

// A tape that leads are built on, with what its run showed.
struct base {
    struct plan plan;
    size_t uses; // by queued leads and the corpus
    uint64_t steps;
    uint32_t thread_count, data_used;
    bool has_sleepers, has_long_sleeps;
    struct trace_request *trace; // NULL if a trace of it would skip nothing
    // These are kept for the corpus only, and are samples if the run was long.
    VEC(struct event) events;
    VEC(struct event) pauses; // those that are worth a pause
    VEC(struct conflict) conflicts;
    VEC(struct sharing) sharings;
};

struct event_rank {
    uint32_t place;      // its site, or in a rare place its site under its callers
    uint16_t visit;      // how often its thread had been there before, with the same threads ready
    float rarity;        // by rarity_of()
    bool is_new_round;   // It has been there before, but has since run new code, as a worker with a new task
                         // has.
    uint32_t import_age; // the points under an import since anything changed for the other threads
};
// How many times over the threads must be halved to leave those that reach a place. 0 unless it is rare.
double rarity_of(unsigned crowd, unsigned threads);

// A run that has ended without a finding. Everything is borrowed.
struct observation {
    const struct proposal *proposal;
    const struct channel *channel;
    struct base *base;
    const struct event *events;
    const struct event_rank *ranks; // one for each event
    size_t event_count;
    // Of a trace, in the order in which they happened. Each sharing has a sighting; see interleaving.h.
    const struct conflict *conflicts;
    const struct sharing *sharings;
    const uint64_t *sightings;
    size_t conflict_count, sharing_count;
    size_t first_new; // Events before the last choice repeat an earlier run.
    size_t new_sites;
    double depth; // a cost for the choices that the tape already has
};

// A lead's cost says how unpromising it is, and the lowest is tried first. An ordinary new site costs 0.
#define HALVING_COST 3.0 // A lead that costs this much more gets half of the time.
enum {
    COST_URGENT = -9,  // Other leads depend on what this run shows.
    COST_ONE_OFF = -2, // One run tests the whole target, so it comes before any single site.
    COST_INVENTED = 9, // An invented tape is as promising as this, unless its strategy knows better.
};

// An earlier tape, and the choices to add to it.
struct lead {
    struct base *base; // NULL for the empty tape
    struct choice added[3];
    float cost;
    uint8_t mode;
    bool is_root, is_aimed;
    bool is_repeat; // It has been tried without guard pages, or in a nearly equal form.
};

struct search;

// A strategy's part of one search.
struct searcher {
    const struct strategy *strategy;
    struct search *search;
    struct random *random;
    struct counter seen; // for the strategy's own use
    VEC(struct lead) leads;
    size_t new_leads, aimed_leads; // of those, without the repeats
    double clock, yield;
    double invention_cost;
    struct proposal slow; // A slow run is paid for in advance, and waits here for its turn.
    bool has_slow;
    size_t runs;
};

struct strategy {
    const char *name;
    enum lever lever;
    double share; // of the time, against the other strategies
    // Either may be NULL.
    void (*learn)(struct searcher *searcher, const struct observation *observation);
    bool (*invent)(struct searcher *searcher, struct proposal *proposal);
    bool only_when_named; // It is a yardstick for benchmarks, which the other strategies beat.
    const struct strategy
        *follows[2]; // It starts once these have had a run, since their findings are graver.
    bool tires;      // Its finds come early or not at all, so its leads grow dearer as it runs.
    bool learns_from_failures;
};

// Each lever has a strategy in levers/ that tries it once wherever it can act. Those in strategies/ go
// further.
#define LEVER(id, name, ...) extern const struct strategy lever_strategy_##name;
#define CHOICE(...)
#include "model/levers.def"
extern const struct strategy strategy_starts;
extern const struct strategy strategy_trace, strategy_conflicts, strategy_pairs, strategy_pos,
    strategy_uniform, strategy_reads_from, strategy_pct, strategy_walk, strategy_stress, strategy_mix,
    strategy_data, strategy_sleeps, strategy_store_buffers;

// What the search offers its strategies.

void searcher_queue(struct searcher *searcher, struct lead lead);
// `choice` at the event's step, on top of the observed tape.
struct lead lead_at(const struct observation *observation, const struct event *event, struct choice choice,
                    double cost);
// Queues that lead.
void searcher_queue_at(struct searcher *searcher, const struct observation *observation,
                       const struct event *event, struct choice choice, double cost);
// The cost of acting at this event, or a negative number if its site has had its turns in this `context`. New
// sites come first, then their later visits, then the same sites on other tapes.
double searcher_event_cost(struct searcher *searcher, const struct observation *observation, size_t index,
                           uint64_t context);
// Queues a tape that has only this choice, which has no step.
void searcher_queue_alone(struct searcher *searcher, struct choice choice, double cost);
void searcher_count_loss(struct searcher *searcher, enum limit limit, uint64_t count);
// Counts a chance for the searcher's lever to act, unless one with this key has been counted.
void searcher_note_chance(struct searcher *searcher, uint64_t key);
// Its invented tapes are as promising as leads of this cost, until it tires.
void searcher_promise(struct searcher *searcher, double cost);
void searcher_tire(struct searcher *searcher);
// The classes of equivalent orders that any strategy has run.
struct counter *searcher_orders_run(struct searcher *searcher);
// A tape of the corpus, or NULL. `traced`: one whose run found conflicts.
const struct base *searcher_pick_base(struct searcher *searcher, bool traced);
const struct abilities *searcher_abilities(const struct searcher *searcher);
uint32_t searcher_levers(const struct searcher *searcher);
bool searcher_has_focus(const struct searcher *searcher);
// The first run of the search.
static inline bool is_baseline(const struct observation *observation) {
    return observation->proposal->searcher == SIZE_MAX;
}
