#include "search/interleaving.h"

#include "search/orders.h"

#include <stdlib.h>

enum {
    SEED_DRAWS = 4,     // The most promising of this many accesses gives the address.
    MOVES_AROUND = 3,   // those at other addresses, before a thread's first primary move and after its last
    FEWEST_PRIMARY = 4, // moves of one thread; the number is doubled up to twice
    LOWEST_RANK = INT16_MIN,
};

uint64_t sighting_of(const struct sharing *access, const struct sharing *write) {
    return hash_pair(access->code,
                     !write ? 0 : 2 * (uint64_t)write->code + (write->thread == access->thread));
}

static int promise_of(const struct sharing *sharing) {
    return (sharing->flags & ACCESS_AIMED ? 4 : 0) + (sharing->flags & ACCESS_FOCUS ? 2 : 0) -
           (sharing->flags & (ACCESS_LOCKED | ACCESS_VAGUE | ACCESS_IMPORT) ? 2 : 0);
}

static const struct sharing *pick_seed(const struct base *base, struct random *random) {
    const struct sharing *seed = NULL;
    for (int draw = 0; draw < SEED_DRAWS; draw++) {
        const struct sharing *drawn = &base->sharings.items[random_below(random, base->sharings.count)];
        seed = !seed || promise_of(drawn) > promise_of(seed) ? drawn : seed;
    }
    return seed;
}

// A thread that touches the address. Its kind is the code with which it first does.
struct candidate {
    uint16_t thread;
    uint32_t kind;
    double order;
};

static int by_order(const void *first, const void *second) {
    double difference = ((const struct candidate *)first)->order - ((const struct candidate *)second)->order;
    return (difference > 0) - (difference < 0);
}

// One thread of each kind comes first, so that a rare one is not lost among twins. Of twins the earliest are
// taken: they did in the trace what any of them does when it goes first.
static void pick_actors(struct interleaving *model, uint32_t address, struct random *random) {
    VEC(struct candidate) candidates = {0};
    struct counter seen = {0};
    VEC_EACH (sharing, &model->base->sharings)
        if (sharing->address == address && !counter_add(&seen, sharing->thread))
            VEC_PUSH(&candidates, (struct candidate){sharing->thread, sharing->code,
                                                     counter_add(&seen, hash_word(sharing->code)) +
                                                         random_fraction(random)});
    // Then come threads that touch only other addresses, and may pass on what the actors did.
    VEC_EACH (sharing, &model->base->sharings)
        if (candidates.count < MOST_ACTORS && !counter_add(&seen, sharing->thread))
            VEC_PUSH(&candidates, (struct candidate){sharing->thread, .order = MAX_THREADS});
    if (candidates.count)
        qsort(candidates.items, candidates.count, sizeof *candidates.items, by_order);
    size_t wanted =
        candidates.count <= MOST_ACTORS ? candidates.count : 2 + random_below(random, MOST_ACTORS - 1);
    for (model->actor_count = 0; model->actor_count < wanted; model->actor_count++)
        model->actors[model->actor_count].thread = candidates.items[model->actor_count].thread;
    VEC_FREE(&candidates);
    counter_free(&seen);
}

static void add_touch(struct actor *actor, const struct sharing *sharing, bool is_primary) {
    struct move *move = actor->moves;
    while (move < actor->moves + actor->move_count && !visits_equal(move->before, sharing->before))
        move++;
    if (move == actor->moves + MOST_MOVES)
        return;
    if (move == actor->moves + actor->move_count)
        actor->moves[actor->move_count++] = (struct move){sharing->before};
    move->is_primary |= is_primary;
    if (move->touch_count < MOST_TOUCHES)
        move->touches[move->touch_count++] = sharing;
}

// Takes all that `thread` shares if that is little, and else a run of its accesses to the address.
static void pick_moves(struct actor *actor, const struct base *base, uint16_t thread, uint32_t address,
                       struct random *random) {
    VEC(const struct sharing *) own = {0};
    VEC(size_t) primary = {0};
    VEC_EACH (sharing, &base->sharings) {
        if (sharing->thread == thread && sharing->address == address)
            VEC_PUSH(&primary, own.count);
        if (sharing->thread == thread)
            VEC_PUSH(&own, sharing);
    }
    size_t start = 0, end = own.count, wanted = (size_t)FEWEST_PRIMARY << random_below(random, 3);
    if (own.count > MOST_MOVES && primary.count) {
        size_t first = primary.count > wanted ? random_below(random, primary.count - wanted + 1) : 0,
               last = first + wanted < primary.count ? first + wanted - 1 : primary.count - 1;
        start = primary.items[first] > MOVES_AROUND ? primary.items[first] - MOVES_AROUND : 0;
        end = primary.items[last] + 1 + MOVES_AROUND;
    }
    actor->move_count = 0;
    // Where that is too much, each primary move brings only the one after it.
    for (size_t i = start; i < end && i < own.count; i++)
        if (end - start <= MOST_MOVES || own.items[i]->address == address ||
            (i && own.items[i - 1]->address == address))
            add_touch(actor, own.items[i], own.items[i]->address == address);
    VEC_FREE(&own);
    VEC_FREE(&primary);
}

static bool are_twins(const struct actor *first, const struct actor *second) {
    return first->move_count && second->move_count &&
           visits_equal(first->moves[0].before, second->moves[0].before) &&
           first->moves[0].touches[0]->code == second->moves[0].touches[0]->code;
}

bool interleaving_pick(struct interleaving *model, const struct base *base, struct random *random) {
    if (!base || !base->sharings.count)
        return false;
    uint32_t address = pick_seed(base, random)->address;
    model->base = base;
    pick_actors(model, address, random);
    // A race may also lie between two addresses, so half of the time every move is primary.
    bool is_about_all = random_one_in(random, 2);
    for (struct actor *actor = model->actors; actor < model->actors + model->actor_count; actor++) {
        pick_moves(actor, base, actor->thread, address, random);
        for (size_t i = 0; i < actor->move_count; i++)
            actor->moves[i].is_primary |= is_about_all;
        // A twin that came late may have found the work done. Were it early, it would take the longer path.
        for (const struct actor *twin = model->actors; twin < actor; twin++)
            if (are_twins(actor, twin) && twin->move_count > actor->move_count) {
                uint16_t thread = actor->thread;
                *actor = *twin;
                actor->thread = thread;
            }
    }
    return model->actor_count > 1;
}

// The least of `count` uniform numbers from `low` to `high`.
static double least_of(size_t count, double low, double high, struct random *random) {
    double least = 1;
    while (count--) {
        double drawn = random_fraction(random);
        least = drawn < least ? drawn : least;
    }
    return low + least * (high - low);
}

// Uniform times, sorted within each thread, make every interleaving equally likely (Zhao et al., 2025).
void interleaving_draw(struct interleaving *model, struct random *random) {
    for (struct actor *actor = model->actors; actor < model->actors + model->actor_count; actor++) {
        struct move *moves = actor->moves;
        size_t left = 0;
        double time = 0;
        for (size_t i = 0; i < actor->move_count; i++)
            left += moves[i].is_primary;
        for (size_t i = 0; i < actor->move_count; i++)
            if (moves[i].is_primary)
                time = moves[i].time = least_of(left--, time, 1, random);
        for (size_t i = 0; i < actor->move_count; i++) {
            size_t next = i;
            while (next < actor->move_count && !moves[next].is_primary)
                next++;
            if (next > i)
                moves[i].time = least_of(next - i, i ? moves[i - 1].time : 0,
                                         next < actor->move_count ? moves[next].time : 1, random);
        }
    }
}

// Takes the earliest move that is left. `taken` counts them for each actor. False at the end.
static bool take_move(const struct interleaving *model, size_t *taken, size_t *actor) {
    const struct move *earliest = NULL;
    for (size_t i = 0; i < model->actor_count; i++)
        if (taken[i] < model->actors[i].move_count &&
            (!earliest || model->actors[i].moves[taken[i]].time < earliest->time))
            earliest = &model->actors[ *actor = i].moves[taken[i]];
    if (earliest)
        taken[*actor]++;
    return earliest;
}

// A twin's moves may be borrowed, so the actor's thread replaces the traced one.
void interleaving_predict(const struct interleaving *model, struct prediction *prediction) {
    struct sharing writes[MOST_ACTORS * MOST_MOVES * MOST_TOUCHES]; // the latest to each address
    size_t write_count = 0, taken[MOST_ACTORS] = {0};
    uint64_t previous[MOST_ACTORS] = {0};
    prediction->signature = prediction->count = 0;
    for (size_t actor = 0; take_move(model, taken, &actor);) {
        const struct move *move = &model->actors[actor].moves[taken[actor] - 1];
        for (size_t i = 0; i < move->touch_count; i++) {
            struct sharing touch = *move->touches[i], *write = writes;
            touch.thread = model->actors[actor].thread;
            while (write < writes + write_count && write->address != touch.address)
                write++;
            const struct sharing *seen = write < writes + write_count ? write : NULL;
            uint64_t sighting = sighting_of(&touch, seen);
            prediction->sightings[prediction->count++] = sighting;
            prediction->sightings[prediction->count++] = hash_pair(previous[actor], sighting);
            previous[actor] = sighting;
            prediction->signature += hash_pair((uint64_t)touch.time << 16 | touch.thread,
                                               seen ? (uint64_t)seen->time << 16 | seen->thread : 0);
            if (touch.flags & ACCESS_WRITE) {
                write_count += !seen;
                *write = touch;
            }
        }
    }
}

void interleaving_write(const struct interleaving *model, struct plan *plan, struct random *random) {
    // Other threads keep rank 0, so they run either before the actors' moves or after them.
    bool actors_lead = model->base->thread_count > model->actor_count + 1 && !random_one_in(random, 4);
    int rank = actors_lead ? LOWEST_RANK : 0;
    bool first_acts = false;
    for (size_t i = 0; actors_lead && i < model->actor_count; i++) {
        plan_add(plan, (struct choice){CHOICE_RANK, model->actors[i].thread, (uint16_t)rank});
        first_acts |= !model->actors[i].thread;
    }
    if (actors_lead && !first_acts) // It starts the others.
        plan_add(plan, (struct choice){CHOICE_RANK, 0, (uint16_t)rank});
    size_t taken[MOST_ACTORS] = {0};
    for (size_t actor = 0; take_move(model, taken, &actor);) {
        struct visit before = model->actors[actor].moves[taken[actor] - 1].before;
        plan_add(plan, (struct choice){CHOICE_RANK, model->actors[actor].thread, (uint16_t)++rank,
                                       .step = before.nth, .pc = before.pc, .since = before.since});
    }
}
