// What the search learns from a run: its coverage, and the leads that it gives each strategy.
#include "search/interleaving.h"
#include "search/leads.h"
#include "search/orders.h"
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
    size_t conflicts = observation->conflict_count, pauses = 0, useful = 0;
    for (size_t i = 0; i < observation->event_count; i++) {
        pauses += is_worth_a_pause(&observation->events[i]);
        useful += !(observation->events[i].flags & EVENT_SHUTDOWN);
    }
    for (const struct event *event = observation->events;
         event < observation->events + observation->event_count; event++) {
        size_t rivals = event->flags & EVENT_SHUTDOWN ? observation->event_count : useful;
        if (random_below(&search->random, rivals) < MAX_SAMPLED_EVENTS)
            VEC_PUSH(&base->events, *event);
        if (is_worth_a_pause(event) && random_below(&search->random, pauses) < MAX_SAMPLED_EVENTS)
            VEC_PUSH(&base->pauses, *event);
    }
    for (size_t i = 0; i < conflicts; i++)
        if (random_below(&search->random, conflicts) < MAX_SAMPLED_CONFLICTS)
            VEC_PUSH(&base->conflicts, observation->conflicts[i]);
    for (size_t i = 0; i < observation->sharing_count; i++)
        VEC_PUSH(&base->sharings, observation->sharings[i]);
    __typeof__(search->plain) *corpus = conflicts ? &search->traced : &search->plain;
    uint64_t *lost = search->progress.losses.of;
    lost[LIMIT_SAMPLED_EVENTS] += excess(useful, MAX_SAMPLED_EVENTS);
    lost[LIMIT_SAMPLED_CONFLICTS] += excess(conflicts, MAX_SAMPLED_CONFLICTS);
    lost[LIMIT_BASES] += corpus->count == MAX_BASES;
    base->uses++;
    if (corpus->count < MAX_BASES) {
        VEC_PUSH(corpus, base);
        return;
    }
    struct base **replaced =
        &corpus->items[PLAINEST_BASES + random_below(&search->random, MAX_BASES - PLAINEST_BASES)];
    base_forget_run(*replaced);
    base_release(*replaced);
    *replaced = base;
}

static void count_coverage(struct search *search, struct observation *observation) {
    const struct result *result = &observation->channel->result;
    struct search_progress *progress = &search->progress;
    observation->ranks = visits_rank(&search->visits, observation->events, observation->event_count);
    for (size_t i = 0; i < observation->event_count; i++) {
        const struct event *event = &observation->events[i];
        if (!observation->ranks[i].visit && !counter_add(&search->sites, event->site)) {
            observation->new_sites++;
            progress->focus_sites += (event->flags & EVENT_FOCUS) != 0;
            progress->main_sites += !event->thread && !(event->flags & (EVENT_SHUTDOWN | EVENT_THREAD_SETUP));
        }
        observation->base->has_sleepers |= (event->flags & EVENT_SLEEPER) != 0;
    }
    for (size_t i = 0; i < observation->sharing_count; i++)
        observation->new_sites += !counter_add(&search->sighted, observation->sightings[i]);
    for (size_t i = 0; i < observation->conflict_count; i++) {
        const struct conflict *conflict = &observation->conflicts[i];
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

static int compare(uint64_t first, uint64_t second) {
    return (first > second) - (first < second);
}

static int conflicts_by_time(const void *left, const void *right) {
    const struct conflict *first = left, *second = right;
    return compare((uint64_t)first->time << 32 | first->other_thread << 16 | first->other_flags,
                   (uint64_t)second->time << 32 | second->other_thread << 16 | second->other_flags);
}

static int sharings_by_time(const void *left, const void *right) {
    const struct sharing *first = left, *second = right;
    return compare((uint64_t)first->time << 32 | first->address,
                   (uint64_t)second->time << 32 | second->address);
}

// For each sharing, the latest write to its address before it.
static void find_sightings(struct search *search) {
    enum { SLOTS = 2 * MAX_SHARINGS };
    const struct sharing **writes = xalloc(SLOTS * sizeof *writes);
    VEC_EACH (sharing, &search->run_sharings) {
        size_t slot = sharing->address % SLOTS;
        while (writes[slot] && writes[slot]->address != sharing->address)
            slot = (slot + 1) % SLOTS;
        VEC_PUSH(&search->run_sightings, sighting_of(sharing, writes[slot]));
        if (sharing->flags & ACCESS_WRITE)
            writes[slot] = sharing;
    }
    free((void *)writes);
}

// A trace publishes an access only when a later one meets it.
static void put_trace_in_order(struct search *search, struct observation *observation) {
    const struct channel *channel = observation->channel;
    search->run_conflicts.count = search->run_sharings.count = search->run_sightings.count = 0;
    for (uint32_t i = 0; i < channel_conflict_count(channel); i++)
        VEC_PUSH(&search->run_conflicts, channel->conflicts[i]);
    for (uint32_t i = 0; i < channel->result.sharing_count && i < MAX_SHARINGS; i++)
        VEC_PUSH(&search->run_sharings, channel->sharings[i]);
    if ((observation->conflict_count = search->run_conflicts.count))
        qsort(search->run_conflicts.items, observation->conflict_count, sizeof(struct conflict),
              conflicts_by_time);
    if ((observation->sharing_count = search->run_sharings.count)) {
        qsort(search->run_sharings.items, observation->sharing_count, sizeof(struct sharing),
              sharings_by_time);
        find_sightings(search);
    }
    observation->conflicts = search->run_conflicts.items;
    observation->sharings = search->run_sharings.items;
    observation->sightings = search->run_sightings.items;
}

static void note_skips(struct search *search, const struct observation *observation) {
    struct trace_request trace = visits_find_skips(observation);
    if (is_baseline(observation))
        search->first_trace = trace;
    if (trace.skip_count)
        *(observation->base->trace = xalloc(sizeof trace)) = trace;
}

bool search_observe(struct search *search, const struct proposal *proposal, const struct channel *channel,
                    bool failed) {
    const struct result *result = &channel->result;
    struct observation observation = {proposal, channel, base_create(&proposal->plan), channel->events,
                                      .event_count = channel_event_count(channel)};
    observation.base->steps = result->steps;
    observation.base->thread_count = result->thread_count;
    observation.base->data_used = result->data_used;
    observation.base->has_long_sleeps = result->has_long_sleeps;
    // A trace that was cut off has not failed, and keeps what it learned.
    bool was_cut_off = is_traced(proposal) && result->kind == KIND_TIMEOUT;
    search->progress.losses.of[LIMIT_TRACE_TIME] += was_cut_off;
    failed &= !was_cut_off;
    if (failed && is_traced(proposal)) {
        search->failed_trace.tape = plan_hash(&proposal->plan);
        search->failed_trace.searcher = proposal->searcher;
    }
    budget_observe(&search->budget, &observation);
    put_trace_in_order(search, &observation);
    count_choices(search, &observation);
    place_filter_observe(&search->filter, &proposal->plan, channel, failed);
    if (!plan_find(&proposal->plan, CHOICE_HEAP) || observation.base->data_used)
        count_coverage(search, &observation);
    if (!is_baseline(&observation)) {
        struct searcher *searcher = &search->searchers[proposal->searcher];
        searcher->runs++;
        searcher->clock += proposal->price * budget_overrun(&search->budget, &observation);
        searcher->yield += ((observation.new_sites > 0) - searcher->yield) / YIELD_MEMORY;
    }
    bool is_short = proposal->plan.choices.count <= SHORT_TAPE &&
                    result->applied_count >= proposal->plan.choices.count && !proposal->plan.data.count;
    bool teaches =
        observation.ranks && (proposal->is_root || (!failed && (is_short || observation.new_sites)));
    if (teaches)
        note_skips(search, &observation);
    for (struct searcher *each = search->searchers; each < search->searchers + search->searcher_count; each++)
        if (each->strategy->learn &&
            (teaches || is_baseline(&observation) || each->strategy->learns_from_failures))
            each->strategy->learn(each, &observation);
    if (proposal->is_root || (!failed && observation.new_sites))
        keep_in_corpus(search, &observation);
    base_release(observation.base);
    search_count_leads(search);
    return observation.new_sites;
}
