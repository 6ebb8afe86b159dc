// Whole orders of the accesses that a few threads share, for races that need several switches. Neither
// strategy runs an order that is equivalent to one that either has run, while it can draw another.
#include "search/interleaving.h"
#include "search/orders.h"

#include <math.h>

enum {
    DRAWS = 16,        // orders that are drawn for one run
    FEW_SHARINGS = 32, // With no more than these, a drawn order is as promising as an ordinary lead.
};
#define MORE_SHARINGS_COST 2.0 // for each doubling: an order then covers ever less of the run
// In a small native program one order covers the whole run. Choosing it by its reads then beats every lead
// but the first few, and beats a blind draw.
#define SMALL_READS_FROM_COST (-12.0)
#define SMALL_UNIFORM_COST 6.0

static void promise(struct searcher *searcher, const struct observation *observation, double cost_if_small) {
    double size = fmax(1, (double)observation->sharing_count / FEW_SHARINGS);
    if (observation->proposal->is_root && observation->sharing_count)
        searcher_promise(searcher, MORE_SHARINGS_COST * log2(size) +
                                       (searcher_abilities(searcher)->python ? 0 : cost_if_small / size));
}

static void learn_promise(struct searcher *searcher, const struct observation *observation) {
    promise(searcher, observation, SMALL_UNIFORM_COST);
}

static bool start(struct searcher *searcher, struct proposal *proposal, struct interleaving *model) {
    const struct base *base = searcher_pick_base(searcher, true);
    if (!interleaving_pick(model, base, searcher->random))
        return false;
    plan_keep_faults(&proposal->plan, &base->plan);
    return true;
}

// Faults change what an order leads to.
static uint64_t class_of(const struct proposal *proposal, const struct prediction *prediction) {
    return hash_pair(plan_hash(&proposal->plan), prediction->signature);
}

static bool finish(struct searcher *searcher, struct proposal *proposal, const struct interleaving *model,
                   const struct prediction *prediction) {
    // The model may be wrong about a repeat, so it is run after all, though with less of the time.
    if (counter_add(searcher_orders_run(searcher), class_of(proposal, prediction)))
        searcher_tire(searcher);
    interleaving_write(model, &proposal->plan, searcher->random);
    return true;
}

// Uniform interleavings of the accesses to one address, as in SURW (Zhao et al., 2025).
static bool invent_uniform(struct searcher *searcher, struct proposal *proposal) {
    struct interleaving model;
    struct prediction prediction;
    if (!start(searcher, proposal, &model))
        return sampling_uniform_points(searcher, proposal);
    for (int draw = 0; draw < DRAWS; draw++) {
        interleaving_draw(&model, searcher->random);
        interleaving_predict(&model, &prediction);
        if (!counter_get(searcher_orders_run(searcher), class_of(proposal, &prediction)))
            break;
    }
    return finish(searcher, proposal, &model, &prediction);
}

static void learn_sightings(struct searcher *searcher, const struct observation *observation) {
    promise(searcher, observation, SMALL_READS_FROM_COST);
    for (size_t i = 0; i < observation->sharing_count; i++)
        counter_add(&searcher->seen, observation->sightings[i]);
}

// Moves the thread's `move` to `time`, and its other moves along with it.
static void pin(struct actor *actor, size_t move, double time) {
    double old = actor->moves[move].time;
    for (size_t i = 0; i < actor->move_count; i++) {
        double *own = &actor->moves[i].time;
        *own = i == move ? time : i < move ? *own / old * time : 1 - (1 - *own) / (1 - old) * (1 - time);
    }
}

static bool writes_to(const struct move *move, uint32_t address) {
    for (size_t i = 0; i < move->touch_count; i++)
        if (move->touches[i]->address == address && (move->touches[i]->flags & ACCESS_WRITE))
            return true;
    return false;
}

// Has one access come right after some other thread's write to its address.
static void redirect_a_read(struct interleaving *model, struct random *random) {
    size_t first = random_below(random, model->actor_count);
    struct actor *reader = &model->actors[first],
                 *writer = &model->actors[(first + 1 + random_below(random, model->actor_count - 1)) %
                                          model->actor_count];
    if (!reader->move_count)
        return;
    size_t read = random_below(random, reader->move_count), write = 0, writes = 0;
    const struct move *move = &reader->moves[read];
    uint32_t address = move->touches[random_below(random, move->touch_count)]->address;
    for (size_t i = 0; i < writer->move_count; i++)
        if (writes_to(&writer->moves[i], address) && random_one_in(random, ++writes))
            write = i;
    if (!writes)
        return;
    pin(reader, read, nextafter(writer->moves[write].time, 1));
}

static double novelty_of(const struct searcher *searcher, const struct prediction *prediction) {
    double novelty = 0;
    for (size_t i = 0; i < prediction->count; i++)
        novelty += 1 / pow(1 + counter_get(&searcher->seen, prediction->sightings[i]), 2);
    return novelty;
}

// Greybox fuzzing in which coverage is "this read saw that write", as in RFF (Wolff et al., 2024). Of several
// mutated orders it runs the one that promises the rarest such pairs. A trace that shows a new pair joins the
// corpus.
static bool invent_reads_from(struct searcher *searcher, struct proposal *proposal) {
    struct interleaving model, best;
    struct prediction prediction;
    if (!start(searcher, proposal, &model))
        return false;
    double most = -1;
    for (int draw = 0; draw < DRAWS; draw++) {
        interleaving_draw(&model, searcher->random);
        for (uint64_t edits = random_below(searcher->random, 3); edits--;)
            redirect_a_read(&model, searcher->random);
        interleaving_predict(&model, &prediction);
        double novelty = counter_get(searcher_orders_run(searcher), class_of(proposal, &prediction))
                             ? 0
                             : novelty_of(searcher, &prediction);
        if (novelty > most) {
            most = novelty;
            best = model;
        }
    }
    interleaving_predict(&best, &prediction);
    for (size_t i = 0; i < prediction.count; i++)
        counter_add(&searcher->seen, prediction.sightings[i]);
    return finish(searcher, proposal, &best, &prediction);
}

const struct strategy strategy_uniform = {"uniform",     LEVER_SCHEDULE, 6,
                                          learn_promise, invent_uniform, .tires = true};
const struct strategy strategy_reads_from = {"reads-from",    LEVER_SCHEDULE,    6,
                                             learn_sightings, invent_reads_from, .tires = true};
