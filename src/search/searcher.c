// What the search offers its strategies.
#include "search/leads.h"
#include "search/search_state.h"

#include <math.h>

enum { OTHER_TAPES = 5 };

const struct abilities *searcher_abilities(const struct searcher *searcher) {
    return &searcher->search->options.abilities;
}

uint32_t searcher_levers(const struct searcher *searcher) {
    return searcher->search->options.levers;
}

bool searcher_has_focus(const struct searcher *searcher) {
    return searcher->search->options.has_focus;
}

void searcher_queue(struct searcher *searcher, struct lead lead) {
    lead.cost += (float)random_fraction(searcher->random) - (lead.is_aimed ? 5.0F : 0);
    leads_push(searcher, lead);
}

void searcher_queue_at(struct searcher *searcher, const struct observation *observation,
                       const struct event *event, struct choice choice, double cost) {
    choice.thread = event->thread;
    choice.step = event->step;
    struct lead lead = {observation->base, {choice}, (float)cost, .is_aimed = event->flags & EVENT_AIMED};
    // Some damage needs a second collection, after the target has let go of its objects.
    if (choice.kind == CHOICE_GC && !plan_find(&observation->base->plan, CHOICE_GC_AT_END))
        lead.added[1].kind = CHOICE_GC_AT_END;
    searcher_queue(searcher, lead);
}

void searcher_note_chance(struct searcher *searcher, uint64_t place) {
    if (!counter_add(&searcher->search->chances, hash_pair(place, searcher->strategy->lever)))
        searcher->search->progress.chances[searcher->strategy->lever]++;
}

double searcher_event_cost(struct searcher *searcher, const struct observation *observation, size_t index,
                           uint64_t context) {
    const struct event *event = &observation->events[index];
    unsigned visit = observation->visits[index];
    if (visit >= 2 && !observation->proposal->is_root)
        return -1;
    uint32_t tapes = counter_add(&searcher->seen, hash_pair(hash_pair(event->site, context), visit));
    if (tapes >= (visit ? 1 : OTHER_TAPES))
        return -1;
    if (!visit && !tapes)
        searcher_note_chance(searcher, event->site);
    uint32_t contexts = visit || tapes ? 0 : counter_add(&searcher->seen, event->site);
    bool is_off_focus = searcher_has_focus(searcher) && !(event->flags & EVENT_FOCUS);
    return observation->depth + log2(1 + contexts) + 1.5 * log2(1 + visit) + (tapes ? 1.0 + 0.5 * tapes : 0) +
           (event->flags & EVENT_THREAD_SETUP ? 5 : 0) + (is_off_focus ? 2 : 0);
}

const struct base *searcher_pick_base(struct searcher *searcher, bool traced) {
    const struct search *search = searcher->search;
    size_t count = traced ? search->traced.count : search->plain.count;
    // The first few are the plainest orders, and get half of the picks.
    size_t at = random_below(searcher->random, count > 4 && random_one_in(searcher->random, 2) ? 4 : count);
    return !count ? NULL : traced ? search->traced.items[at] : search->plain.items[at];
}
