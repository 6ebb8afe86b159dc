// What the search offers its strategies.
#include "search/leads.h"
#include "search/search_state.h"

#include <math.h>

enum { OTHER_TAPES = 5 };

const struct abilities *arm_abilities(const struct arm *arm) {
    return &arm->search->options.abilities;
}

uint32_t arm_levers(const struct arm *arm) {
    return arm->search->options.levers;
}

bool arm_has_focus(const struct arm *arm) {
    return arm->search->options.has_focus;
}

void arm_queue(struct arm *arm, struct lead lead) {
    lead.cost += (float)random_fraction(arm->random) - (lead.is_aimed ? 5.0F : 0);
    leads_push(arm, lead);
}

void arm_queue_at(struct arm *arm, const struct observation *observation, const struct event *event,
                  struct choice choice, double cost) {
    choice.thread = event->thread;
    choice.step = event->step;
    struct lead lead = {observation->base, {choice}, (float)cost, .is_aimed = event->flags & EVENT_AIMED};
    // Some damage needs a second collection, after the target has let go of its objects.
    if (choice.kind == CHOICE_GC && !plan_find(&observation->base->plan, CHOICE_GC_AT_END))
        lead.added[1].kind = CHOICE_GC_AT_END;
    arm_queue(arm, lead);
}

void arm_note_chance(struct arm *arm, uint64_t place) {
    if (!tally_add(&arm->search->chances, hash_pair(place, arm->strategy->lever)))
        arm->search->progress.chances[arm->strategy->lever]++;
}

double arm_event_cost(struct arm *arm, const struct observation *observation, size_t index,
                      uint64_t context) {
    const struct event *event = &observation->events[index];
    unsigned visit = observation->visits[index];
    if (visit >= 2 && !observation->proposal->is_root)
        return -1;
    uint32_t tapes = tally_add(&arm->seen, hash_pair(hash_pair(event->site, context), visit));
    if (tapes >= (visit ? 1 : OTHER_TAPES))
        return -1;
    if (!visit && !tapes)
        arm_note_chance(arm, event->site);
    uint32_t contexts = visit || tapes ? 0 : tally_add(&arm->seen, event->site);
    bool is_off_focus = arm_has_focus(arm) && !(event->flags & EVENT_FOCUS);
    return observation->depth + log2(1 + contexts) + 1.5 * log2(1 + visit) + (tapes ? 1.0 + 0.5 * tapes : 0) +
           (event->flags & EVENT_PLUMBING ? 5 : 0) + (is_off_focus ? 2 : 0);
}

const struct base *arm_pick_base(struct arm *arm, bool traced) {
    const struct search *search = arm->search;
    size_t count = traced ? search->traced.count : search->plain.count;
    // The first few are the plainest orders, and get half of the picks.
    size_t at = random_below(arm->random, count > 4 && random_one_in(arm->random, 2) ? 4 : count);
    return !count ? NULL : traced ? search->traced.items[at] : search->plain.items[at];
}
