// What the search offers its strategies.
#include "search/leads.h"
#include "search/search_state.h"

#include <math.h>

enum {
    OTHER_TAPES = 5, // A site is tried on this many tapes, since each leaves the target in another state.
    AIMED_BONUS = 5, // A report names this code.
    THREAD_SETUP_COST = 5, // Starting a thread is the same well-tested code in every target.
    OFF_FOCUS_COST = 2,
    REPEATED_ORDER_COST = 1,
    SAMPLING_DELAY = 20, // in runs: sampling at COST_INVENTED starts once the first leads have had their turn
};
// For each doubling of its points so far: an import has thousands of sites, and other threads mostly wait for
// it.
#define IMPORT_COST 0.5
#define LATER_VISIT_COST 1.5 // for each doubling: a loop's later rounds seldom differ from its first
#define OTHER_TAPE_COST \
    0.5 // for each tape on which the site has been tried, and twice more for not being new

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
    lead.cost += (float)random_fraction(searcher->random) - (lead.is_aimed ? AIMED_BONUS : 0);
    lead.cost += (float)search_slowness_of(searcher->search, &lead);
    searcher_count_loss(searcher, LIMIT_LEADS, leads_push(searcher, lead));
}

struct lead lead_at(const struct observation *observation, const struct event *event, struct choice choice,
                    double cost) {
    choice.thread = event->thread;
    choice.step = event->step;
    return (struct lead){observation->base, {choice}, (float)cost, .is_aimed = event->flags & EVENT_AIMED};
}

void searcher_queue_at(struct searcher *searcher, const struct observation *observation,
                       const struct event *event, struct choice choice, double cost) {
    searcher_queue(searcher, lead_at(observation, event, choice, cost));
}

void searcher_queue_alone(struct searcher *searcher, struct choice choice, double cost) {
    searcher_note_chance(searcher, choice.kind << 16 | choice.thread);
    searcher_queue(searcher, (struct lead){.added = {choice}, .cost = (float)cost});
}

void searcher_count_loss(struct searcher *searcher, enum limit limit, uint64_t count) {
    searcher->search->progress.losses.of[limit] += count;
}

void searcher_note_chance(struct searcher *searcher, uint64_t key) {
    if (!counter_add(&searcher->search->chances, hash_pair(key, searcher->strategy->lever)))
        searcher->search->progress.chances[searcher->strategy->lever]++;
}

double searcher_event_cost(struct searcher *searcher, const struct observation *observation, size_t index,
                           uint64_t context) {
    const struct event *event = &observation->events[index];
    unsigned visit = observation->ranks[index].visit, place = observation->ranks[index].place;
    if (visit >= 2 && !observation->proposal->is_root)
        return -1;
    if (place_filter_skips(&searcher->search->filter, event, searcher->strategy->lever))
        return -1;
    uint32_t tapes = counter_add(&searcher->seen, hash_pair(hash_pair(place, context), visit));
    if (tapes >= (visit ? 1 : OTHER_TAPES))
        return -1;
    if (!visit && !tapes)
        searcher_note_chance(searcher, event->site);
    uint32_t contexts = visit || tapes ? 0 : counter_add(&searcher->seen, place);
    if (event->call_path && !(event->flags & EVENT_CONCURRENT)) // It tells repeats apart better than a site.
        visit = counter_add(&searcher->seen, hash_pair(event->call_path, context));
    if (observation->ranks[index].is_new_round && visit > 1)
        visit = 1;
    bool is_off_focus = searcher_has_focus(searcher) && !(event->flags & EVENT_FOCUS);
    return observation->depth + log2(1 + contexts) + LATER_VISIT_COST * log2(1 + visit) +
           (tapes ? OTHER_TAPE_COST * (2 + tapes) : 0) +
           (event->flags & EVENT_THREAD_SETUP ? THREAD_SETUP_COST : 0) +
           IMPORT_COST * log2(1 + observation->ranks[index].import_age) + (is_off_focus ? OFF_FOCUS_COST : 0);
}

void searcher_promise(struct searcher *searcher, double cost) {
    if (searcher->runs)
        return;
    searcher->invention_cost = fmin(cost, COST_INVENTED);
    searcher->clock = SAMPLING_DELAY / searcher->strategy->share *
                      exp2((searcher->invention_cost - COST_INVENTED) / HALVING_COST);
}

void searcher_tire(struct searcher *searcher) {
    searcher->invention_cost = fmin(searcher->invention_cost + REPEATED_ORDER_COST, COST_INVENTED);
}

struct counter *searcher_orders_run(struct searcher *searcher) {
    return &searcher->search->orders_run;
}

const struct base *searcher_pick_base(struct searcher *searcher, bool traced) {
    const struct search *search = searcher->search;
    size_t count = traced ? search->traced.count : search->plain.count;
    // The plainest get half of the picks.
    size_t at =
        random_below(searcher->random,
                     count > PLAINEST_BASES && random_one_in(searcher->random, 2) ? PLAINEST_BASES : count);
    return !count ? NULL : traced ? search->traced.items[at] : search->plain.items[at];
}
