// Looks for a missing fence. One thread writes x and then reads y, and another writes y and then reads x. In
// any interleaving one of them sees the other's write, but with the first write held back neither does.
#include "search/orders.h"

#include <math.h>

enum {
    LONGEST_WINDOW = 64,  // accesses from a store to a load that may pass it
    TRIES = 2,            // for each pair of instructions
    LATER_STOPS = 4,      // places at which the second thread is stopped, once it has missed the store
    INTERPRETER_COST = 6, // Its own lock-free code is well tested.
    NATIVE_COST = -8,     // A native program has few such leads, and no interleaving can stand in for them.
    LATER_STOP_COST = 1,
};
// These are fences, or lie under one lock on both sides.
enum { ORDERED = ACCESS_ATOMIC | ACCESS_GUARDED | ACCESS_LOCKED };

// Two flags may well share a word.
static uint64_t address_of(const struct sharing *sharing) {
    return (uint64_t)sharing->address << 8 | sharing->offset;
}

static int compare_addresses(const void *left, const void *right) {
    const struct sharing *first = *(const struct sharing *const *)left,
                         *second = *(const struct sharing *const *)right;
    return address_of(first) != address_of(second) ? (address_of(first) > address_of(second) ? 1 : -1)
                                                   : (first > second) - (first < second);
}

// For each sharing, the next one at its address. The caller frees the array.
static const struct sharing **link_addresses(const struct observation *observation) {
    size_t count = observation->sharing_count;
    const struct sharing **sorted = xalloc(count * sizeof *sorted), **next = xalloc(count * sizeof *next);
    for (size_t i = 0; i < count; i++)
        sorted[i] = &observation->sharings[i];
    qsort((void *)sorted, count, sizeof *sorted, compare_addresses);
    for (size_t i = 0; i + 1 < count; i++)
        if (address_of(sorted[i]) == address_of(sorted[i + 1]))
            next[sorted[i] - observation->sharings] = sorted[i + 1];
    free((void *)sorted);
    return next;
}

struct finder {
    struct searcher *searcher;
    const struct observation *observation;
    const struct sharing *end, **next_at_address;
};

static const struct sharing *next_at_address(const struct finder *finder, const struct sharing *sharing) {
    return finder->next_at_address[sharing - finder->observation->sharings];
}

// Another thread's read of what `store` wrote, soon after its own write to what `load` read.
static const struct sharing *find_mirror(const struct finder *finder, const struct sharing *store,
                                         const struct sharing *load) {
    const struct sharing *write = load;
    while (write && (write->thread == load->thread || !(write->flags & ACCESS_WRITE)))
        write = next_at_address(finder, write);
    for (const struct sharing *read = write; read && read < finder->end && read - write < LONGEST_WINDOW;
         read++)
        if (read->thread == write->thread && address_of(read) == address_of(store) &&
            (!(read->flags & ACCESS_WRITE) || (read->flags & ACCESS_ATOMIC)))
            return read;
    return NULL;
}

static void queue_holds(const struct finder *finder, const struct sharing *store, const struct sharing *load,
                        const struct sharing *mirror) {
    struct searcher *searcher = finder->searcher;
    uint32_t tries = counter_add(&searcher->seen, hash_pair(store->code, load->code));
    if (tries >= TRIES) {
        searcher_count_loss(searcher, LIMIT_PAIR_TRIES, 1);
        return;
    }
    const struct abilities *abilities = searcher_abilities(searcher);
    bool is_interpreters = abilities->python && store->before.pc.module == abilities->interpreter_module;
    double cost = finder->observation->depth + tries + log2(load->time - store->time) +
                  (is_interpreters && !(store->flags & ACCESS_FOCUS) ? INTERPRETER_COST : 0) +
                  (abilities->python ? 0 : NATIVE_COST);
    struct lead lead = {finder->observation->base,
                        {pause_at_visit(store->thread, store->before)},
                        (float)cost,
                        .is_aimed = store->flags & ACCESS_AIMED};
    lead.added[0].kind = CHOICE_HOLD_STORE;
    lead.added[0].other = mirror->thread + 1;
    searcher_queue(searcher, lead); // The first thread goes on as far as it can,
    lead.added[0].value = (uint16_t)(load->time - store->time);
    searcher_queue(searcher, lead); // or only past the load.
    // Both may have to be caught in what each takes for its own turn.
    int stops = 0;
    for (const struct sharing *later = mirror + 1;
         later < finder->end && later - mirror < LONGEST_WINDOW && stops < LATER_STOPS; later++)
        if (later->thread == mirror->thread) {
            lead.added[1] = pause_at_visit(later->thread, later->before);
            lead.added[1].other = store->thread + 1;
            lead.cost = (float)(cost + LATER_STOP_COST * log2(2 + stops++));
            searcher_queue(searcher, lead);
        }
}

static void try_store(const struct finder *finder, const struct sharing *store) {
    for (const struct sharing *load = store + 1;
         load < finder->end && load->thread == store->thread && !(load->flags & ORDERED) &&
         load->time - store->time <= LONGEST_WINDOW;
         load++) {
        const struct sharing *mirror = !(load->flags & (ACCESS_WRITE | ACCESS_VAGUE)) &&
                                               load->time > store->time &&
                                               address_of(load) != address_of(store)
                                           ? find_mirror(finder, store, load)
                                           : NULL;
        if (mirror)
            queue_holds(finder, store, load, mirror);
    }
}

static void learn(struct searcher *searcher, const struct observation *observation) {
    if (!observation->sharing_count || !searcher_abilities(searcher)->can_hold_stores)
        return;
    struct finder finder = {searcher, observation, observation->sharings + observation->sharing_count,
                            link_addresses(observation)};
    for (const struct sharing *store = observation->sharings; store < finder.end; store++)
        if ((store->flags & ACCESS_WRITE) && !(store->flags & (ORDERED | ACCESS_VAGUE)))
            try_store(&finder, store);
    free((void *)finder.next_at_address);
}

const struct strategy strategy_store_buffers = {"store-buffers", LEVER_SCHEDULE, 3, learn, .tires = true};
