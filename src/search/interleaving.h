// A model of one small part of a traced run: a few threads, and their accesses around one address. An order
// of those accesses is drawn before the run and written as ranks, and the model tells which write each read
// will see.
#pragma once

#include "search/strategy.h"

enum { MOST_ACTORS = 4, MOST_MOVES = 24, MOST_TOUCHES = 6 };

// What a thread does from one place where it can be stopped to the next: an access, or a region under a lock.
struct move {
    struct visit before;
    bool is_primary; // It touches the address that the model is about.
    size_t touch_count;
    const struct sharing *touches[MOST_TOUCHES]; // borrowed from the base
    double time;                                 // from 0 to 1, and growing within a thread
};

struct actor {
    uint16_t thread;
    size_t move_count;
    struct move moves[MOST_MOVES];
};

struct interleaving {
    const struct base *base;
    size_t actor_count;
    struct actor actors[MOST_ACTORS];
};

// What an order of the moves leads to, if each thread keeps to its traced path.
struct prediction {
    uint64_t signature; // equal for equivalent orders: those in which each access sees the same write
    size_t count;
    uint64_t sightings[2 * MOST_ACTORS * MOST_MOVES * MOST_TOUCHES]; // see sighting_of(), alone and in pairs
};

// Stands for "this code saw what that code wrote". `write` is NULL if no thread had written yet.
uint64_t sighting_of(const struct sharing *access, const struct sharing *write);

// Picks an address and the threads. False if the base has no two threads that share anything.
bool interleaving_pick(struct interleaving *model, const struct base *base, struct random *random);
// Times the moves so that every order of the primary ones is equally likely.
void interleaving_draw(struct interleaving *model, struct random *random);
void interleaving_predict(const struct interleaving *model, struct prediction *prediction);
// Adds the choices that give the moves their order.
void interleaving_write(const struct interleaving *model, struct plan *plan, struct random *random);
