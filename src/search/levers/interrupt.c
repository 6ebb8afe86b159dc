// The `interrupt` lever. Presses Ctrl-C at each distinct call stack of the main thread, in each of its waits,
// and at the interpreter's checks in between.
#include "search/strategy.h"

#include <math.h>

enum {
    FREE_COST = 1,         // A free is mostly followed by the same check as the allocation before it.
    LATER_CHECK_COST = 1,  // for each check that is passed over: the next point often reaches that check too
    BEFORE_WAIT_BONUS = 2, // A real Ctrl-C mostly comes in a wait.
    LATER_VISIT_COST = 2,  // for each doubling
    OTHER_TAPES = 5, // A place is tried on this many tapes, since each leaves the other threads elsewhere.
    OTHER_TAPE_COST = 1,
};

static void queue(struct searcher *searcher, const struct observation *observation, const struct event *event,
                  unsigned moment, double cost) {
    searcher_queue_at(searcher, observation, event,
                      (struct choice){.kind = CHOICE_INTERRUPT, .value = (uint16_t)moment}, cost);
}

// Only visits inside a `try` count, since the same code has often run outside it first. Negative once the
// place has had its turns.
static double cost_of(struct searcher *searcher, const struct observation *observation,
                      const struct event *event, struct counter *visits) {
    uint64_t place = hash_pair(hash_pair(event->site, event->callers), event->flags & EVENT_BLOCKS);
    uint32_t visit = counter_add(visits, place);
    if (visit >= 2 && !observation->proposal->is_root)
        return -1;
    uint32_t tapes = counter_add(&searcher->seen, hash_pair(place, visit));
    if (tapes >= (visit ? 1 : OTHER_TAPES))
        return -1;
    searcher_note_chance(searcher, event->site);
    return observation->depth + LATER_VISIT_COST * log2(1 + visit) + OTHER_TAPE_COST * tapes;
}

static void learn(struct searcher *searcher, const struct observation *observation) {
    if (!observation->channel->result.catches_interrupt ||
        plan_find(&observation->base->plan, CHOICE_INTERRUPT))
        return;
    struct counter visits = {0};
    for (size_t i = observation->first_new; i < observation->event_count; i++) {
        const struct event *event = &observation->events[i];
        double cost = event->may_interrupt ? cost_of(searcher, observation, event, &visits) : -1;
        if (cost < 0)
            continue;
        queue(searcher, observation, event, INTERRUPT_NOW,
              cost + (event->kind == POINT_FREE ? FREE_COST : 0));
        if (event->flags & EVENT_BLOCKS)
            queue(searcher, observation, event, INTERRUPT_IN_WAIT, cost - BEFORE_WAIT_BONUS);
        for (unsigned moment = INTERRUPT_LATER;
             event->kind == POINT_OBJECT && moment < INTERRUPT_MOMENT_COUNT; moment++)
            queue(searcher, observation, event, moment,
                  cost + LATER_CHECK_COST * (moment - INTERRUPT_LATER + 1));
    }
    counter_free(&visits);
}

// It has leads only in a target that is written for Ctrl-C, and there it deserves much of the time.
const struct strategy lever_strategy_interrupt = {"interrupt", LEVER_INTERRUPT, 12, learn};
