// Sharing time between the strategies.
#include "search/search_state.h"

#include "search/leads.h"

#include <math.h>
#include <string.h>

enum {
    ATTEMPTS = 256,      // After this many invented tapes that were not new, there is nothing to try for now.
    SAMPLING_COST = 9,   // An invented tape is as promising as a lead of this cost.
    GUARD_COST = 7,      // Guard pages slow a run, and show only the few bugs that poison does not.
    SAMPLING_DELAY = 20, // in runs: sampling starts once the first leads have had their turn
    TIRING_RUNS = 16, // A strategy that tires has TIRING_COST added for each doubling of its runs past these.
    TIRING_COST = 2,
    CHEAPEST_COST =
        -6, // Costs count only within these bounds, so that no strategy starves or floods the rest.
    DEAREST_COST = 15,
    REMEMBERED_TAPES =
        MAX_COUNTED_KEYS / 2, // Then the record of tried tapes starts afresh, and one may run again.
};

static const struct strategy *const strategies[] = {&strategy_trace, &strategy_conflicts,
#define LEVER(id, name, ...) &lever_strategy_##name,
#define CHOICE(...)
#include "model/levers.def"
                                                    &strategy_pairs, &strategy_pos,       &strategy_uniform,
                                                    &strategy_pct,   &strategy_walk,      &strategy_stress,
                                                    &strategy_mix,   &strategy_data};
// Stored tapes are the best that earlier searches found, so they run before almost anything else.
static const struct strategy strategy_seeds = {.name = "corpus", .lever = LEVER_SCHEDULE, .share = 50};

_Static_assert(COUNT_OF(strategies) < MOST_SEARCHERS, "every strategy needs a searcher, as do the seeds");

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
    uint32_t levers = levers_and_implied(options->levers);
    if (!(levers & LEVER_BIT(strategy->lever)) || (strategy == &strategy_stress && !options->can_stress))
        return false;
    if (strategy == &strategy_trace && !options->abilities.can_preempt)
        return false;
    return options->strategies ? list_has(options->strategies, strategy->name) : !strategy->only_when_named;
}

struct search *search_create(const struct search_options *options) {
    struct search *search = xalloc(sizeof *search);
    search->options = *options;
    search->filter.shared = options->places;
    search->random.state = hash_word(options->seed);
    search->searchers[search->searcher_count++].strategy = &strategy_seeds;
    for (size_t i = 0; i < COUNT_OF(strategies); i++)
        if (is_wanted(options, strategies[i]))
            search->searchers[search->searcher_count++].strategy = strategies[i];
    for (size_t i = 0; i < search->searcher_count; i++) {
        search->searchers[i].search = search;
        search->searchers[i].random = &search->random;
        search->searchers[i].clock =
            search->searchers[i].strategy->invent ? SAMPLING_DELAY / search->searchers[i].strategy->share : 0;
    }
    return search;
}

void search_free(struct search *search) {
    if (!search)
        return;
    for (size_t i = 0; i < search->searcher_count; i++) {
        leads_free(&search->searchers[i]);
        counter_free(&search->searchers[i].seen);
    }
    VEC_EACH (base, &search->plain)
        base_release(*base);
    VEC_EACH (base, &search->traced)
        base_release(*base);
    VEC_FREE(&search->plain);
    VEC_FREE(&search->traced);
    VEC_FREE(&search->visit_numbers);
    counter_free(&search->filter.own);
    struct counter *counters[] = {&search->sites,   &search->conflicts, &search->schedules,
                                  &search->chances, &search->tried,     &search->visits};
    for (size_t i = 0; i < COUNT_OF(counters); i++)
        counter_free(counters[i]);
    free(search);
}

void search_add_seed(struct search *search, const struct plan *plan) {
    struct base *base = base_create(plan);
    struct lead lead = {base,
                        .cost = (float)plan_size(plan) / (MAX_CHOICES + MAX_DATA)}; // the shortest first
    searcher_count_loss(&search->searchers[0], LIMIT_LEADS, leads_push(&search->searchers[0], lead));
    base_release(base);
}

static bool can_guard(const struct search *search, const struct proposal *proposal) {
    return search->options.abilities.own_heap && proposal->mode == MODE_PLAIN &&
           !plan_find(&proposal->plan, CHOICE_HEAP);
}

static void follow_lead(struct searcher *searcher, struct proposal *proposal) {
    struct lead lead = leads_pop(searcher);
    size_t used = 0;
    plan_copy(&proposal->plan, lead.base ? &lead.base->plan : &(struct plan){0});
    for (; used < COUNT_OF(lead.added) && lead.added[used].kind; used++)
        plan_add(&proposal->plan, lead.added[used]);
    proposal->mode = lead.mode;
    proposal->is_root = lead.is_root;
    proposal->is_aimed = lead.is_aimed;
    // A read of freed memory can pass unseen, so each lead gets a later turn with guard pages.
    if (can_guard(searcher->search, proposal) && used < COUNT_OF(lead.added) &&
        searcher->strategy != &strategy_seeds) {
        lead.added[used] = (struct choice){.kind = CHOICE_HEAP, .value = HEAP_GUARD};
        lead.cost = (float)(fmax(lead.cost, 0) + GUARD_COST);
        lead.is_root = false;
        searcher_count_loss(searcher, LIMIT_LEADS, leads_push(searcher, lead));
    }
    base_release(lead.base);
}

static bool invent(struct searcher *searcher, struct proposal *proposal) {
    plan_copy(&proposal->plan, &(struct plan){0});
    proposal->mode = MODE_PLAIN;
    proposal->is_root = proposal->is_aimed = false;
    if (!searcher->strategy->invent || !searcher->strategy->invent(searcher, proposal))
        return false;
    // One invented tape in 16 gets guard pages, and two reuse freed blocks at once, which some bugs need.
    uint64_t roll = random_below(searcher->random, 16);
    if (roll < 3 && can_guard(searcher->search, proposal))
        plan_add(&proposal->plan,
                 (struct choice){.kind = CHOICE_HEAP, .value = roll ? HEAP_REUSE : HEAP_GUARD});
    return true;
}

// About how many plain runs this one takes the time of. It is not timed, so that a seed always gives one
// search.
static double duration_of(const struct proposal *proposal) {
    enum { GUARD_PAGES = 3, FINALIZATION = 2 };
    static const double by_mode[] = {[MODE_PLAIN] = 1,
                                     [MODE_TRACE_CONFLICTS] = 16,
                                     [MODE_TRACE_INSTRUCTIONS] = 8,
                                     [MODE_STRESS] = 40,
                                     [MODE_LEAKS] = 1};
    const struct choice *heap = plan_find(&proposal->plan, CHOICE_HEAP);
    return by_mode[proposal->mode] + (heap && heap->value == HEAP_GUARD ? GUARD_PAGES : 0) +
           (plan_find(&proposal->plan, CHOICE_SHUTDOWN) ? FINALIZATION : 0);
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

static double fatigue_of(const struct searcher *searcher) {
    return searcher->strategy->tires ? TIRING_COST * log2(1 + (double)searcher->runs / TIRING_RUNS) : 0;
}

bool search_propose(struct search *search, struct proposal *proposal) {
    bool is_spent[COUNT_OF(search->searchers)] = {false};
    for (int repeats = 0; repeats < ATTEMPTS;) {
        struct searcher *searcher = NULL;
        for (size_t i = 0; i < search->searcher_count; i++) {
            struct searcher *each = &search->searchers[i];
            each->clock =
                fmax(each->clock, search->clock); // A searcher saves up no time while it has nothing to try.
            if (!is_spent[i] && (each->leads.count || each->strategy->invent) &&
                (!searcher || each->clock < searcher->clock))
                searcher = each;
        }
        if (!searcher)
            return false;
        bool has_lead = searcher->leads.count &&
                        (!searcher->strategy->invent || searcher->leads.items[0].cost < SAMPLING_COST ||
                         random_one_in(searcher->random, 2));
        double cost = has_lead ? searcher->leads.items[0].cost + fatigue_of(searcher) : SAMPLING_COST;
        proposal->searcher = (size_t)(searcher - search->searchers);
        if (!has_lead && !invent(searcher, proposal) && !(has_lead = searcher->leads.count)) {
            is_spent[proposal->searcher] = true;
            continue;
        }
        if (has_lead)
            follow_lead(searcher, proposal);
        search->clock = searcher->clock;
        bool is_new = proposal->mode == MODE_STRESS ||
                      !counter_get(&search->tried, hash_pair(plan_hash(&proposal->plan), proposal->mode));
        if (has_lead && !(is_new && is_ours(search, proposal)))
            continue;
        searcher->clock +=
            duration_of(proposal) /
            (searcher->strategy->share * exp2(-fmin(fmax(cost, CHEAPEST_COST), DEAREST_COST) / HALVING_COST) *
             (1 + searcher->yield));
        if (is_new && is_ours(search, proposal)) {
            counter_add(&search->tried, hash_pair(plan_hash(&proposal->plan), proposal->mode));
            if (search->tried.count >= REMEMBERED_TAPES)
                counter_clear(&search->tried);
            return true;
        }
        repeats++;
    }
    return false;
}

const struct search_progress *search_progress(const struct search *search) {
    return &search->progress;
}

const char *search_strategy_name(const struct search *search, const struct proposal *proposal) {
    return proposal->searcher < search->searcher_count ? search->searchers[proposal->searcher].strategy->name
                                                       : "none";
}
