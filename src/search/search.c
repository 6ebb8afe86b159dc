#include "search/search.h"

#include "search/leads.h"

#include <math.h>
#include <string.h>

enum {
    MOST_BASES = 96,
    KEPT_EVENTS = 8192,
    KEPT_CONFLICTS = 4096,
    SHORT_TAPE = 4,
    OTHER_TAPES = 5,
    ATTEMPTS = 256
};
#define SAMPLING_COST 9.0 // An invented tape is as promising as a lead of this cost.
#define GUARD_COST 7.0

static const struct strategy *const strategies[] = {
    &strategy_trace,   &strategy_conflicts, &strategy_points, &strategy_pairs,  &strategy_pos,
    &strategy_uniform, &strategy_pct,       &strategy_walk,   &strategy_stress, &strategy_gc,
    &strategy_alloc,   &strategy_finalizer, &strategy_signal, &strategy_stack,  &strategy_shutdown,
    &strategy_mix,     &strategy_data};
static const struct strategy strategy_seeds = {.name = "corpus", .lever = LEVER_SCHEDULE, .share = 50};

struct search {
    struct search_options options;
    struct random random;
    struct arm arms[COUNT_OF(strategies) + 1]; // the first runs the seeds
    size_t arm_count;
    double clock;
    VEC(struct base *) plain, traced;
    struct tally places, conflicts, schedules, chances, tried, visits;
    VEC(uint16_t) visit_numbers;
    struct search_progress progress;
};

static bool list_has(const char *list, const char *name) {
    for (size_t length; *list; list += length + (list[length] == ','))
        if ((length = strcspn(list, ",")) == strlen(name) && strncmp(list, name, length) == 0)
            return true;
    return false;
}

bool search_check_strategies(const char *list, struct error *error) {
    size_t known = 0, given = 1;
    for (const char *comma = list; (comma = strchr(comma, ',')); comma++)
        given++;
    fail(error, "unknown strategy in '%s'; choose from", list);
    for (size_t i = 0; i < COUNT_OF(strategies); i++) {
        known += list_has(list, strategies[i]->name);
        fail(error, "%s%s %s", error->text, i ? "," : "", strategies[i]->name);
    }
    return known == given;
}

static bool is_wanted(const struct search_options *options, const struct strategy *strategy) {
    uint32_t levers =
        options->levers | (options->levers & LEVER_BIT(LEVER_FINALIZER) ? LEVER_BIT(LEVER_GC) : 0);
    if (!(levers & LEVER_BIT(strategy->lever)) || (strategy == &strategy_stress && !options->can_stress))
        return false;
    if (strategy == &strategy_trace && !options->abilities.can_preempt)
        return false;
    return !options->strategies || list_has(options->strategies, strategy->name);
}

struct search *search_create(const struct search_options *options) {
    struct search *search = xalloc(sizeof *search);
    search->options = *options;
    search->random.state = hash_word(options->seed);
    search->arms[search->arm_count++].strategy = &strategy_seeds;
    for (size_t i = 0; i < COUNT_OF(strategies); i++)
        if (is_wanted(options, strategies[i]))
            search->arms[search->arm_count++].strategy = strategies[i];
    for (size_t i = 0; i < search->arm_count; i++) {
        search->arms[i].search = search;
        search->arms[i].random = &search->random;
        // Sampling starts once the first leads have had their turn.
        search->arms[i].clock = search->arms[i].strategy->invent ? 20 / search->arms[i].strategy->share : 0;
    }
    return search;
}

void search_free(struct search *search) {
    if (!search)
        return;
    for (size_t i = 0; i < search->arm_count; i++) {
        leads_free(&search->arms[i]);
        tally_free(&search->arms[i].seen);
    }
    VEC_EACH (base, &search->plain)
        base_release(*base);
    VEC_EACH (base, &search->traced)
        base_release(*base);
    VEC_FREE(&search->plain);
    VEC_FREE(&search->traced);
    VEC_FREE(&search->visit_numbers);
    struct tally *tallies[] = {&search->places,  &search->conflicts, &search->schedules,
                               &search->chances, &search->tried,     &search->visits};
    for (size_t i = 0; i < COUNT_OF(tallies); i++)
        tally_free(tallies[i]);
    free(search);
}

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

void search_add_seed(struct search *search, const struct plan *plan) {
    struct base *base = base_create(plan);
    leads_push(&search->arms[0], (struct lead){base, .cost = (float)plan_size(plan) / 1e4F});
    base_release(base);
}

static bool can_guard(const struct search *search, const struct proposal *proposal) {
    return search->options.abilities.own_heap && proposal->mode == MODE_PLAIN &&
           !plan_find(&proposal->plan, CHOICE_HEAP);
}

static void follow_lead(struct arm *arm, struct proposal *proposal) {
    struct lead lead = leads_pop(arm);
    size_t used = 0;
    plan_copy(&proposal->plan, lead.base ? &lead.base->plan : &(struct plan){0});
    for (; used < COUNT_OF(lead.added) && lead.added[used].kind; used++)
        plan_add(&proposal->plan, lead.added[used]);
    proposal->mode = lead.mode;
    proposal->is_root = lead.is_root;
    proposal->is_aimed = lead.is_aimed;
    // A read of freed memory can pass unseen, so each lead gets a later turn with guard pages.
    if (can_guard(arm->search, proposal) && used < COUNT_OF(lead.added) && arm->strategy != &strategy_seeds) {
        lead.added[used] = (struct choice){.kind = CHOICE_HEAP, .value = HEAP_GUARD};
        lead.cost = (float)(fmax(lead.cost, 0) + GUARD_COST);
        lead.is_root = false;
        leads_push(arm, lead);
    }
    base_release(lead.base);
}

static bool invent(struct arm *arm, struct proposal *proposal) {
    plan_copy(&proposal->plan, &(struct plan){0});
    proposal->mode = MODE_PLAIN;
    proposal->is_root = proposal->is_aimed = false;
    if (!arm->strategy->invent || !arm->strategy->invent(arm, proposal))
        return false;
    uint64_t roll = random_below(arm->random, 16);
    if (roll < 3 && can_guard(arm->search, proposal))
        plan_add(&proposal->plan,
                 (struct choice){.kind = CHOICE_HEAP, .value = roll ? HEAP_REUSE : HEAP_GUARD});
    return true;
}

// In plain runs.
static double cost_of(const struct proposal *proposal) {
    static const double by_mode[] = {[MODE_PLAIN] = 1,
                                     [MODE_TRACE_CONFLICTS] = 16,
                                     [MODE_TRACE_INSTRUCTIONS] = 8,
                                     [MODE_STRESS] = 40,
                                     [MODE_LEAKS] = 1};
    const struct choice *heap = plan_find(&proposal->plan, CHOICE_HEAP);
    return by_mode[proposal->mode] + (heap && heap->value == HEAP_GUARD ? 3 : 0) +
           (plan_find(&proposal->plan, CHOICE_SHUTDOWN) ? 2 : 0);
}

// A tape belongs where its first choice in mid-run does. Only the shard that ran a tape learns what to add to
// it, so if the longer tape belonged to another shard, none would run it.
long search_shard_of(const struct plan *plan, long shards) {
    struct plan stem = *plan;
    for (size_t i = 0; i < stem.choices.count; i++)
        if (choice_has_step(&stem.choices.items[i]) && stem.choices.items[i].step) {
            stem.choices.count = i + 1;
            stem.data.count = 0;
        }
    return (long)(plan_hash(&stem) % (uint64_t)shards);
}

// Shards all make the runs that only observe, and split the rest.
static bool is_ours(const struct search *search, const struct proposal *proposal) {
    bool is_shared = proposal->is_root || proposal->mode != MODE_PLAIN || search->options.shards < 2;
    return is_shared || search_shard_of(&proposal->plan, search->options.shards) == search->options.shard;
}

bool search_propose(struct search *search, struct proposal *proposal) {
    bool is_spent[COUNT_OF(search->arms)] = {false};
    for (int repeats = 0; repeats < ATTEMPTS;) {
        struct arm *arm = NULL;
        for (size_t i = 0; i < search->arm_count; i++) {
            struct arm *each = &search->arms[i];
            each->clock =
                fmax(each->clock, search->clock); // An arm saves up no time while it has nothing to try.
            if (!is_spent[i] && (each->leads.count || each->strategy->invent) &&
                (!arm || each->clock < arm->clock))
                arm = each;
        }
        if (!arm)
            return false;
        bool has_lead =
            arm->leads.count && (!arm->strategy->invent || arm->leads.items[0].cost < SAMPLING_COST ||
                                 random_one_in(arm->random, 2));
        double cost = has_lead ? arm->leads.items[0].cost : SAMPLING_COST;
        proposal->arm = (size_t)(arm - search->arms);
        if (!has_lead && !invent(arm, proposal) && !(has_lead = arm->leads.count)) {
            is_spent[proposal->arm] = true;
            continue;
        }
        if (has_lead)
            follow_lead(arm, proposal);
        search->clock = arm->clock;
        bool is_new = proposal->mode == MODE_STRESS ||
                      !tally_get(&search->tried, hash_pair(plan_hash(&proposal->plan), proposal->mode));
        if (has_lead && !(is_new && is_ours(search, proposal)))
            continue;
        arm->clock += cost_of(proposal) /
                      (arm->strategy->share * exp2(-fmin(fmax(cost, -6), 15) / 3) * (1 + arm->yield));
        if (is_new && is_ours(search, proposal)) {
            tally_add(&search->tried, hash_pair(plan_hash(&proposal->plan), proposal->mode));
            if (search->tried.count >= 1 << 19)
                tally_clear(&search->tried);
            return true;
        }
        repeats++;
    }
    return false;
}

static void keep_in_corpus(struct search *search, const struct observation *observation) {
    struct base *base = observation->base;
    const struct channel *channel = observation->channel;
    size_t conflicts =
        channel->result.conflict_count < MAX_CONFLICTS ? channel->result.conflict_count : MAX_CONFLICTS;
    for (size_t i = 0; i < observation->event_count; i++)
        if (random_below(&search->random, observation->event_count) < KEPT_EVENTS)
            VEC_PUSH(&base->events, observation->events[i]);
    for (size_t i = 0; i < conflicts; i++)
        if (random_below(&search->random, conflicts) < KEPT_CONFLICTS)
            VEC_PUSH(&base->conflicts, channel->conflicts[i]);
    __typeof__(search->plain) *corpus = conflicts ? &search->traced : &search->plain;
    base->uses++;
    if (corpus->count < MOST_BASES) {
        VEC_PUSH(corpus, base);
        return;
    }
    struct base **replaced = &corpus->items[4 + random_below(&search->random, MOST_BASES - 4)];
    VEC_FREE(&(*replaced)->events);
    VEC_FREE(&(*replaced)->conflicts);
    base_release(*replaced);
    *replaced = base;
}

static void count_coverage(struct search *search, struct observation *observation) {
    const struct result *result = &observation->channel->result;
    struct search_progress *progress = &search->progress;
    tally_clear(&search->visits);
    search->visit_numbers.count = 0;
    for (size_t i = 0; i < observation->event_count; i++) {
        const struct event *event = &observation->events[i];
        uint32_t visit = tally_add(&search->visits, (uint64_t)event->site << 16 | event->thread);
        VEC_PUSH(&search->visit_numbers, (uint16_t)visit);
        if (!visit && !tally_add(&search->places, event->site)) {
            observation->new_places++;
            progress->focus_places += (event->flags & EVENT_FOCUS) != 0;
        }
        observation->base->has_sleepers |= (event->flags & EVENT_SLEEPER) != 0;
    }
    observation->visits = search->visit_numbers.items;
    for (uint32_t i = 0; i < result->conflict_count && i < MAX_CONFLICTS; i++) {
        const struct conflict *conflict = &observation->channel->conflicts[i];
        if (!tally_add(&search->conflicts,
                       hash_pair(conflict->first.place.offset, conflict->second.place.offset))) {
            observation->new_places++;
            progress->focus_places += (conflict->flags & ACCESS_FOCUS) != 0;
        }
    }
    tally_add(&search->schedules,
              hash_pair(result->schedule_hash, observation->proposal->plan.choices.count
                                                   ? observation->proposal->plan.choices
                                                         .items[observation->proposal->plan.choices.count - 1]
                                                         .place.offset
                                                   : 0));
    progress->places = search->places.count;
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
            observation->depth += choice_lever(choice->kind) == LEVER_SCHEDULE ? 2 : 5; // single faults first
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
                                      .event_count = result->event_count < MAX_EVENTS ? result->event_count
                                                                                      : MAX_EVENTS};
    observation.base->steps = result->steps;
    observation.base->thread_count = result->thread_count;
    observation.base->data_used = result->data_used;
    count_choices(search, &observation);
    if (!plan_find(&proposal->plan, CHOICE_HEAP) || observation.base->data_used)
        count_coverage(search, &observation);
    if (!is_baseline(&observation)) {
        struct arm *arm = &search->arms[proposal->arm];
        arm->runs++;
        arm->yield += ((observation.new_places > 0) - arm->yield) / 16;
    }
    bool is_short = proposal->plan.choices.count <= SHORT_TAPE &&
                    result->applied_count >= proposal->plan.choices.count && !proposal->plan.data.count;
    bool teaches =
        observation.visits && (proposal->is_root || (!failed && (is_short || observation.new_places)));
    for (size_t i = 0; (teaches || is_baseline(&observation)) && i < search->arm_count; i++)
        if (search->arms[i].strategy->learn)
            search->arms[i].strategy->learn(&search->arms[i], &observation);
    if (proposal->is_root || (!failed && observation.new_places))
        keep_in_corpus(search, &observation);
    base_release(observation.base);
    return observation.new_places;
}

const struct search_progress *search_progress(const struct search *search) {
    return &search->progress;
}

const char *search_strategy_name(const struct search *search, const struct proposal *proposal) {
    return proposal->arm < search->arm_count ? search->arms[proposal->arm].strategy->name : "none";
}
