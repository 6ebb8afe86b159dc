// What the search learns from a run: its coverage, and the leads that it gives each strategy.
#include "search/leads.h"
#include "search/search_state.h"

enum {
    SHORT_TAPE = 4,   // A tape with no more choices than this is built on even if it reached nothing new.
    SWITCH_COST = 2,  // Each choice that a tape has makes its leads dearer, so that simple causes come first.
    FAULT_COST = 5,   // Two faults in one run are far less likely than two switches.
    YIELD_MEMORY = 16 // A strategy's yield is an average over about this many of its runs.
};

static size_t excess(size_t count, size_t limit) {
    return count > limit ? count - limit : 0;
}

static void keep_in_corpus(struct search *search, const struct observation *observation) {
    struct base *base = observation->base;
    const struct channel *channel = observation->channel;
    size_t conflicts = channel_conflict_count(channel);
    for (size_t i = 0; i < observation->event_count; i++)
        if (random_below(&search->random, observation->event_count) < MAX_SAMPLED_EVENTS)
            VEC_PUSH(&base->events, observation->events[i]);
    for (size_t i = 0; i < conflicts; i++)
        if (random_below(&search->random, conflicts) < MAX_SAMPLED_CONFLICTS)
            VEC_PUSH(&base->conflicts, channel->conflicts[i]);
    __typeof__(search->plain) *corpus = conflicts ? &search->traced : &search->plain;
    uint64_t *lost = search->progress.losses.of;
    lost[LIMIT_SAMPLED_EVENTS] += excess(observation->event_count, MAX_SAMPLED_EVENTS);
    lost[LIMIT_SAMPLED_CONFLICTS] += excess(conflicts, MAX_SAMPLED_CONFLICTS);
    lost[LIMIT_BASES] += corpus->count == MAX_BASES;
    base->uses++;
    if (corpus->count < MAX_BASES) {
        VEC_PUSH(corpus, base);
        return;
    }
    struct base **replaced =
        &corpus->items[PLAINEST_BASES + random_below(&search->random, MAX_BASES - PLAINEST_BASES)];
    VEC_FREE(&(*replaced)->events);
    VEC_FREE(&(*replaced)->conflicts);
    base_release(*replaced);
    *replaced = base;
}

static void count_coverage(struct search *search, struct observation *observation) {
    const struct result *result = &observation->channel->result;
    struct search_progress *progress = &search->progress;
    counter_clear(&search->visits);
    search->visit_numbers.count = 0;
    for (size_t i = 0; i < observation->event_count; i++) {
        const struct event *event = &observation->events[i];
        uint32_t visit = counter_add(&search->visits, (uint64_t)event->site << 16 | event->thread);
        VEC_PUSH(&search->visit_numbers, (uint16_t)visit);
        if (!visit && !counter_add(&search->sites, event->site)) {
            observation->new_sites++;
            progress->focus_sites += (event->flags & EVENT_FOCUS) != 0;
            progress->main_sites += !event->thread && !(event->flags & (EVENT_SHUTDOWN | EVENT_THREAD_SETUP));
        }
        observation->base->has_sleepers |= (event->flags & EVENT_SLEEPER) != 0;
    }
    observation->visits = search->visit_numbers.items;
    for (uint32_t i = 0; i < channel_conflict_count(observation->channel); i++) {
        const struct conflict *conflict = &observation->channel->conflicts[i];
        if (!counter_add(&search->conflicts,
                         hash_pair(conflict->first.pc.offset, conflict->second.pc.offset))) {
            observation->new_sites++;
            progress->focus_sites += (conflict->flags & ACCESS_FOCUS) != 0;
        }
    }
    // Pauses at two instructions between the same points are two interleavings.
    const struct plan *plan = &observation->proposal->plan;
    uint32_t last_pc = plan->choices.count ? plan->choices.items[plan->choices.count - 1].pc.offset : 0;
    counter_add(&search->schedules, hash_pair(result->schedule_hash, last_pc));
    progress->losses.of[LIMIT_COUNTED_KEYS] =
        search->sites.refused + search->conflicts.refused + search->schedules.refused;
    for (size_t i = 0; i < search->searcher_count; i++)
        progress->losses.of[LIMIT_COUNTED_KEYS] += search->searchers[i].seen.refused;
    progress->sites = search->sites.count;
    progress->conflicts = search->conflicts.count;
    progress->schedules = search->schedules.count;
    progress->most_threads =
        result->thread_count > progress->most_threads ? result->thread_count : progress->most_threads;
}

static void count_choices(struct search *search, struct observation *observation) {
    const struct channel *channel = observation->channel;
    const struct plan *plan = &observation->proposal->plan;
    uint32_t fired = 0;
    for (uint32_t i = 0; i < channel->result.applied_count && i < MAX_CHOICES; i++) {
        if (channel->applied[i].index >= plan->choices.count)
            continue;
        const struct choice *choice = &plan->choices.items[channel->applied[i].index];
        fired |= LEVER_BIT(choice_lever(choice->kind));
        if (choice_has_step(choice) && choice->step) {
            observation->first_new = channel->applied[i].event_count;
            observation->depth += choice_lever(choice->kind) == LEVER_SCHEDULE ? SWITCH_COST : FAULT_COST;
        }
    }
    if (observation->proposal->is_root)
        observation->first_new = 0;
    for (enum lever lever = 0; lever < LEVER_COUNT; lever++)
        search->progress.fired[lever] += fired >> lever & 1;
    search->progress.aimed_runs +=
        observation->proposal->is_aimed && channel->result.applied_count >= plan->choices.count;
}

bool search_observe(struct search *search, const struct proposal *proposal, const struct channel *channel,
                    bool failed) {
    const struct result *result = &channel->result;
    struct observation observation = {proposal, channel, base_create(&proposal->plan), channel->events,
                                      .event_count = channel_event_count(channel)};
    observation.base->steps = result->steps;
    observation.base->thread_count = result->thread_count;
    observation.base->data_used = result->data_used;
    count_choices(search, &observation);
    place_filter_observe(&search->filter, &proposal->plan, channel, failed);
    if (!plan_find(&proposal->plan, CHOICE_HEAP) || observation.base->data_used)
        count_coverage(search, &observation);
    if (!is_baseline(&observation)) {
        struct searcher *searcher = &search->searchers[proposal->searcher];
        searcher->runs++;
        searcher->yield += ((observation.new_sites > 0) - searcher->yield) / YIELD_MEMORY;
    }
    bool is_short = proposal->plan.choices.count <= SHORT_TAPE &&
                    result->applied_count >= proposal->plan.choices.count && !proposal->plan.data.count;
    bool teaches =
        observation.visits && (proposal->is_root || (!failed && (is_short || observation.new_sites)));
    for (size_t i = 0; (teaches || is_baseline(&observation)) && i < search->searcher_count; i++)
        if (search->searchers[i].strategy->learn)
            search->searchers[i].strategy->learn(&search->searchers[i], &observation);
    if (proposal->is_root || (!failed && observation.new_sites))
        keep_in_corpus(search, &observation);
    base_release(observation.base);
    return observation.new_sites;
}
