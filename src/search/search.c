// Sharing time between the strategies.
#include "search/search_state.h"

#include "search/leads.h"
#include "util/clock.h"
#include "util/text.h"

#include <math.h>
#include <string.h>

enum {
    ATTEMPTS = 256,   // After this many invented tapes that were not new, there is nothing to try for now.
    GUARD_COST = 7,   // Guard pages slow a run, and show only the few bugs that poison does not.
    TIRING_RUNS = 16, // A strategy that tires has TIRING_COST added for each doubling of its runs past these.
    TIRING_COST = 2,
    TWO_WORKERS = 3, // threads, with the one that starts them
    SLOW_LENGTH = 2, // A run that takes as long as this many usual ones is paid for in advance.
    CHEAPEST_COST =
        -6, // Costs count only within these bounds, so that no strategy starves or floods the rest.
    DEAREST_COST = 15,
    REMEMBERED_TAPES =
        MAX_COUNTED_KEYS / 2, // Then the record of tried tapes starts afresh, and one may run again.
};

static const struct strategy *const strategies[] = {
    &strategy_trace, &strategy_conflicts, &strategy_starts,
#define LEVER(id, name, ...) &lever_strategy_##name,
#define CHOICE(...)
#include "model/levers.def"
    &strategy_pairs, &strategy_pos,       &strategy_uniform,      &strategy_reads_from,
    &strategy_pct,   &strategy_walk,      &strategy_stress,       &strategy_mix,
    &strategy_data,  &strategy_sleeps,    &strategy_store_buffers};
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

// Each fault has a strategy of its own name.
char *search_fault_strategies(uint32_t levers) {
    char *names = xstrdup("");
    for (enum lever lever = 0; lever < LEVER_COUNT; lever++)
        if (lever != LEVER_SCHEDULE && (levers_and_implied(levers) & LEVER_BIT(lever)))
            text_append(&names, "%s%s", *names ? "," : "", lever_name(lever));
    return names;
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
    budget_start(&search->budget, options->seconds, options->baseline_seconds);
    search->random.state = hash_word(options->seed);
    search->searchers[search->searcher_count++].strategy = &strategy_seeds;
    for (size_t i = 0; i < COUNT_OF(strategies); i++)
        if (is_wanted(options, strategies[i]))
            search->searchers[search->searcher_count++].strategy = strategies[i];
    for (size_t i = 0; i < search->searcher_count; i++) {
        search->searchers[i].search = search;
        search->searchers[i].random = &search->random;
        if (search->searchers[i].strategy->invent)
            searcher_promise(&search->searchers[i], COST_INVENTED);
    }
    return search;
}

void search_free(struct search *search) {
    if (!search)
        return;
    for (size_t i = 0; i < search->searcher_count; i++) {
        leads_free(&search->searchers[i]);
        counter_free(&search->searchers[i].seen);
        plan_free(&search->searchers[i].slow.plan);
    }
    VEC_EACH (base, &search->plain)
        base_release(*base);
    VEC_EACH (base, &search->traced)
        base_release(*base);
    VEC_FREE(&search->plain);
    VEC_FREE(&search->traced);
    VEC_FREE(&search->run_conflicts);
    VEC_FREE(&search->run_sharings);
    VEC_FREE(&search->run_sightings);
    visits_free(&search->visits);
    budget_free(&search->budget);
    counter_free(&search->filter.own);
    struct counter *counters[] = {&search->sites, &search->conflicts,  &search->schedules, &search->chances,
                                  &search->tried, &search->orders_run, &search->sighted};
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

static double length_of(const struct search *search, const struct proposal *proposal) {
    // Any choice that is no lever's stands for the whole run.
    static const struct choice whole_run = {.kind = CHOICE_HEAP};
    return proposal->mode == MODE_STRESS || proposal->mode == MODE_TRACE_INSTRUCTIONS
               ? budget_length_of(&search->budget, &whole_run, 1)
               : fmax(budget_length_of(&search->budget, proposal->plan.choices.items,
                                       proposal->plan.choices.count),
                      is_traced(proposal));
}

double search_slowness_of(const struct search *search, const struct lead *lead) {
    const struct budget *budget = &search->budget;
    double length = budget_length_of(budget, lead->added, COUNT_OF(lead->added));
    if (lead->base)
        length = fmax(
            length, budget_length_of(budget, lead->base->plan.choices.items, lead->base->plan.choices.count));
    return lead->mode == MODE_PLAIN ? HALVING_COST * log2(budget_length_for_ranking(budget, length)) : 0;
}

// With only two workers, it seldom matters whether a pause names the thread that goes first.
static bool is_near_repeat(struct search *search, const struct lead *lead) {
    struct choice pause = lead->added[0];
    if (!lead->base || lead->base->thread_count > TWO_WORKERS || pause.kind != CHOICE_PAUSE ||
        pause.pc.module || lead->added[1].kind || lead->is_repeat)
        return false;
    pause.other = 0;
    return counter_add(&search->orders_run,
                       hash_pair(plan_hash(&lead->base->plan), plan_hash(&(struct plan){{&pause, 1}})));
}

// Puts such leads back, for when the others have been tried.
static void delay_near_repeats(struct searcher *searcher) {
    while (searcher->leads.count && is_near_repeat(searcher->search, searcher->leads.items)) {
        struct lead lead = leads_pop(searcher);
        lead.cost += GUARD_COST;
        lead.is_repeat = true;
        leads_push(searcher, lead);
        base_release(lead.base);
    }
}

// Returns the lead's cost, as if its run had the usual length.
static double follow_lead(struct searcher *searcher, struct proposal *proposal) {
    struct search *search = searcher->search;
    delay_near_repeats(searcher);
    struct lead lead = leads_pop(searcher);
    double cost = lead.cost - search_slowness_of(search, &lead);
    size_t used = 0;
    plan_copy(&proposal->plan, lead.base ? &lead.base->plan : &(struct plan){0});
    for (; used < COUNT_OF(lead.added) && lead.added[used].kind; used++)
        plan_add(&proposal->plan, lead.added[used]);
    proposal->mode = lead.mode;
    proposal->is_root = lead.is_root;
    proposal->is_aimed = lead.is_aimed;
    proposal->trace = lead.base && lead.base->trace ? *lead.base->trace : search->first_trace;
    // A read of freed memory can pass unseen, so each lead gets a later turn with guard pages.
    if (can_guard(search, proposal) && used < COUNT_OF(lead.added) && searcher->strategy != &strategy_seeds) {
        lead.added[used] = (struct choice){.kind = CHOICE_HEAP, .value = HEAP_GUARD};
        lead.cost = (float)(fmax(cost, 0) + GUARD_COST + search_slowness_of(search, &lead));
        lead.is_root = false;
        lead.is_repeat = true;
        searcher_count_loss(searcher, LIMIT_LEADS, leads_push(searcher, lead));
    }
    base_release(lead.base);
    return cost;
}

static bool invent(struct searcher *searcher, struct proposal *proposal) {
    plan_copy(&proposal->plan, &(struct plan){0});
    proposal->mode = MODE_PLAIN;
    proposal->is_root = proposal->is_aimed = false;
    if (!searcher->strategy->invent || !searcher->strategy->invent(searcher, proposal))
        return false;
    // One invented tape in 16 gets guard pages, and two reuse freed blocks at once, which some bugs need.
    // Fewer do if that would cost them their checkpoint.
    struct choice heap = {.kind = CHOICE_HEAP};
    uint64_t roll = random_below(searcher->random,
                                 (uint64_t)(16 * budget_length_of(&searcher->search->budget, &heap, 1)));
    heap.value = roll ? HEAP_REUSE : HEAP_GUARD;
    if (roll < 3 && can_guard(searcher->search, proposal))
        plan_add(&proposal->plan, heap);
    return true;
}

// About how many plain runs of the same length this one takes the time of. It is not timed, so that a seed
// always gives one search.
static double duration_of(const struct search *search, const struct proposal *proposal) {
    enum { GUARD_PAGES = 3, FINALIZATION = 2 };
    enum { NATIVE_TRACE = 4 }; // Most of a trace's time goes into translating the interpreter.
    static const double by_mode[] = {[MODE_PLAIN] = 1,
                                     [MODE_TRACE_CONFLICTS] = 16,
                                     [MODE_TRACE_INSTRUCTIONS] = 8,
                                     [MODE_STRESS] = 40,
                                     [MODE_LEAKS] = 1};
    const struct choice *heap = plan_find(&proposal->plan, CHOICE_HEAP);
    return (is_traced(proposal) && !search->options.abilities.python ? NATIVE_TRACE
                                                                     : by_mode[proposal->mode]) +
           (heap && heap->value == HEAP_GUARD ? GUARD_PAGES : 0) +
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

static bool has_yet_to_run(const struct search *search, const struct strategy *strategy) {
    for (const struct searcher *each = search->searchers; each < search->searchers + search->searcher_count;
         each++)
        if (each->strategy == strategy)
            return !each->runs && (each->leads.count || each->has_slow);
    return false;
}

static bool has_to_wait(const struct searcher *searcher) {
    for (size_t i = 0; i < COUNT_OF(searcher->strategy->follows); i++)
        if (has_yet_to_run(searcher->search, searcher->strategy->follows[i]))
            return true;
    if (searcher->has_slow && !is_traced(&searcher->slow))
        return !budget_allows_length(&searcher->search->budget, length_of(searcher->search, &searcher->slow));
    if (searcher->has_slow)
        return !budget_allows_trace(&searcher->search->budget);
    return searcher->leads.count && searcher->leads.items[0].mode == MODE_TRACE_CONFLICTS &&
           !budget_allows_trace(&searcher->search->budget);
}

// The one that has had least of its share. One that waits for time to trace comes only if there is no other.
static struct searcher *next_searcher(struct search *search, const bool *is_spent) {
    struct searcher *best = NULL;
    for (size_t i = 0; i < search->searcher_count; i++) {
        struct searcher *each = &search->searchers[i];
        each->clock = fmax(each->clock, search->clock); // It saves up no time while it has nothing to try.
        if (is_spent[i] || !(each->leads.count || each->strategy->invent || each->has_slow))
            continue;
        if (!best || (has_to_wait(best) == has_to_wait(each) ? each->clock < best->clock : has_to_wait(best)))
            best = each;
    }
    return best;
}

static void exchange(struct proposal *first, struct proposal *second) {
    struct proposal kept = *first;
    *first = *second;
    *second = kept;
}

static void charge(struct searcher *searcher, struct proposal *proposal, double duration, double cost) {
    double promise = exp2(-fmin(fmax(cost, CHEAPEST_COST), DEAREST_COST) / HALVING_COST);
    proposal->duration = duration;
    proposal->price = 1 / (searcher->strategy->share * promise * (1 + searcher->yield));
    searcher->clock += duration * proposal->price;
}

// False if the tape has been run, or is another shard's.
static bool claim(struct search *search, const struct proposal *proposal) {
    uint64_t key = hash_pair(plan_hash(&proposal->plan), proposal->mode);
    if (!is_ours(search, proposal) || (counter_add(&search->tried, key) && proposal->mode != MODE_STRESS))
        return false;
    if (search->tried.count >= REMEMBERED_TAPES)
        counter_clear(&search->tried);
    return true;
}

void search_count_leads(struct search *search) {
    search->progress.leads_left = search->progress.aimed_leads_left = 0;
    for (const struct searcher *each = search->searchers; each < search->searchers + search->searcher_count;
         each++) {
        search->progress.leads_left += each->new_leads;
        search->progress.aimed_leads_left += each->aimed_leads + (each->has_slow && each->slow.is_aimed);
    }
}

static bool choose(struct search *search, struct proposal *proposal) {
    bool is_spent[COUNT_OF(search->searchers)] = {false};
    for (int repeats = 0; repeats < ATTEMPTS;) {
        struct searcher *searcher = next_searcher(search, is_spent);
        if (!searcher)
            return false;
        if (searcher->has_slow) {
            search->clock = searcher->clock;
            searcher->has_slow = false;
            exchange(proposal, &searcher->slow);
            return true;
        }
        bool has_lead = searcher->leads.count &&
                        (!searcher->strategy->invent || searcher->leads.items[0].cost < COST_INVENTED ||
                         random_one_in(searcher->random, 2));
        proposal->searcher = (size_t)(searcher - search->searchers);
        if (!has_lead && !invent(searcher, proposal) && !(has_lead = searcher->leads.count)) {
            is_spent[proposal->searcher] = true;
            continue;
        }
        double cost = has_lead ? follow_lead(searcher, proposal) + fatigue_of(searcher)
                               : fmin(searcher->invention_cost + fatigue_of(searcher), COST_INVENTED),
               length = length_of(search, proposal);
        search->clock = searcher->clock;
        bool is_claimed = claim(search, proposal);
        if (is_claimed || !has_lead)
            charge(searcher, proposal, length * duration_of(search, proposal), cost);
        search->progress.leads_tried += is_claimed && has_lead;
        repeats += !is_claimed && !has_lead;
        if (is_claimed && length < SLOW_LENGTH && budget_allows_length(&search->budget, length))
            return true;
        if ((searcher->has_slow = is_claimed))
            exchange(proposal, &searcher->slow);
    }
    return false;
}

bool search_propose(struct search *search, struct proposal *proposal) {
    bool has_tape = choose(search, proposal);
    proposal->seconds = is_traced(proposal) ? budget_trace_limit(&search->budget) : 0;
    proposal->began = clock_seconds();
    search_count_leads(search);
    return has_tape;
}

const struct search_progress *search_progress(const struct search *search) {
    return &search->progress;
}

const char *search_strategy_name(const struct search *search, const struct proposal *proposal) {
    size_t searcher = !proposal->searcher && plan_hash(&proposal->plan) == search->failed_trace.tape
                          ? search->failed_trace.searcher
                          : proposal->searcher;
    return searcher < search->searcher_count ? search->searchers[searcher].strategy->name : "none";
}
