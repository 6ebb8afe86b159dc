// Gives one program a campaign, on the audit's drivers. Its target holds the program, so that is what the
// confirming replays start, and what a case records.
#include "audit/audit_state.h"

#include "util/clock.h"
#include "util/text.h"

#include <math.h>
#include <string.h>

enum { HURRIED_REPLAYS = 3, RUNS_FOR_A_PAIR = 30, RUNS_FOR_FAULTS = 40, UNRACY_COST = 4 };
#define SEARCH_SECONDS 3.0

struct program_search {
    struct audit *audit;
    const struct program *program;
    bool has_met_known;
};

struct pair *searches_count(struct audit *audit, const struct program *program, long schedules) {
    struct callable *first = program->uses[0]->callable,
                    *second = program->uses[1] ? program->uses[1]->callable : NULL;
    if (!second)
        return NULL;
    struct pair *pair = table_pair(&audit->summary.table, first, second, program_sharing(program));
    pair->verdict.schedules += schedules;
    first->verdict.schedules += schedules;
    first->family->family_schedules += schedules;
    second->verdict.schedules += second == first ? 0 : schedules;
    return pair;
}

static enum kind kind_of_signature(const char *signature) {
    char *name = text_format("%.*s", (int)strcspn(signature, " "), signature);
    enum kind kind = kind_named(name);
    free(name);
    return kind;
}

static void meet_known(struct program_search *search, const char *signature) {
    search->has_met_known = true;
    suspects_mark(search->audit, search->program, kind_of_signature(signature), true, signature);
}

// A failure that has a finding with as little sharing needs no other. An exception's signature starts with
// its type.
static bool is_known(const char *signature, void *context) {
    struct program_search *search = context;
    enum kind kind = kind_of_signature(signature);
    for (enum sharing_kind sharing = 0; sharing <= program_sharing(search->program); sharing++)
        if (counter_get(&search->audit->confirmed, hash_pair(hash_text(signature), sharing))) {
            meet_known(search, signature);
            return true;
        }
    return kind == KIND_OTHER || kind == KIND_NONE || kind == KIND_EXIT || kind_has(kind, KIND_IS_LIMIT);
}

static void on_known_cause(const struct finding *known, void *context) {
    meet_known(context, known->signature);
}

static void on_progress(const struct campaign *campaign, void *context) {
    (void)campaign;
    audit_attend(((struct program_search *)context)->audit);
}

static void take_summary(struct audit *audit, const struct search_order *order,
                         const struct campaign_summary *summary) {
    audit->summary.record.runs += summary->record.runs;
    searches_count(audit, order->program, order->suspect ? 0 : summary->record.runs);
    losses_add(audit_losses(audit), &summary->record.tested.losses);
    VEC_EACH (use, &summary->record.levers) {
        struct lever_use *total = campaign_record_lever(&audit->summary.record, use->name);
        if (total && !order->suspect) {
            total->chances += use->chances;
            total->fired += use->fired;
        }
    }
    VEC_EACH (finding, &summary->findings) {
        suspects_mark(audit, order->program, (*finding)->kind.id, true, (*finding)->signature);
        findings_take_new(audit, (*finding)->folder, order->program, order->suspect);
    }
}

bool searches_run(struct audit *audit, struct search_order order) {
    struct program_search search = {audit, order.program};
    const struct use *const *uses = order.program->uses;
    struct target target;
    struct error ignored; // A program whose objects cannot be made is no concern of the user's.
    if (!runs_warm(audit))
        return false;
    target_copy(&target, &audit->target);
    target.levers = order.levers;
    target.named_levers &= order.levers;
    free(target.label);
    target.label = text_format("%s%s%s", uses[0]->callable->name, uses[1] ? " with " : "",
                               uses[1] ? uses[1]->callable->name : "");
    char *text = program_text(order.program, "");
    VEC_PUSH(&target.args, text);
    for (long i = 0; i < audit->options.jobs; i++) {
        runs_ask(&audit->drivers[i], text);
        audit->drivers[i].target = &target;
    }
    enum sharing_kind sharing = program_sharing(order.program);
    struct campaign_options options = {
        .began = clock_seconds(),
        .seconds = audit->options.runs ? 1e9 : fmin(order.seconds, fmax(audit_seconds_left(audit), 1)),
        .runs = order.runs,
        .jobs = audit->options.jobs,
        .replays = order.suspect && suspects_are_waiting(audit) ? HURRIED_REPLAYS : 0,
        .skip_shrinking = audit->options.skip_shrinking,
        .loans = {audit->drivers, audit->symbols, uses[1] || order.suspect ? NULL : &audit->places, is_known,
                  &audit->causes[sharing], on_known_cause},
        .out = audit->options.out,
        .strategies = order.strategies,
        .seed_tape = order.seed && order.seed->choices.count ? order.seed : NULL,
        .on_progress = on_progress,
        .context = &search};
    struct campaign *campaign = campaign_create(&target, &options);
    campaign_run(campaign, &ignored);
    drivers_take_back(audit->drivers, (size_t)audit->options.jobs, &audit->target);
    take_summary(audit, &order, campaign_summary(campaign));
    bool has_finding = search.has_met_known || campaign_summary(campaign)->findings.count;
    if (has_finding && order.suspect)
        counter_add(&audit->confirmed, hash_pair(hash_text(order.suspect->signature), sharing));
    campaign_free(campaign);
    target_free(&target);
    return has_finding;
}

// Pairs that are known to race go first, and those of calls that have had the least attention.
static long search_cost(const struct audit *audit, const struct program *program) {
    const struct pair *pair = table_find_pair(&audit->summary.table, program->uses[0]->callable,
                                              program->uses[1]->callable, program_sharing(program));
    return (pair && pair->verdict.mark == MARK_RACY ? 0 : UNRACY_COST) +
           counter_get(&audit->searched, (uintptr_t)program->uses[0]->callable) +
           counter_get(&audit->searched, (uintptr_t)program->uses[1]->callable) +
           2 * (program->uses[0]->callable->failed_pairs + program->uses[1]->callable->failed_pairs) +
           program->uses[0]->callable->is_special + program->uses[1]->callable->is_special;
}

// Where no call can be traced, each is raced with itself and with its neighbour.
static void pair_blindly(struct audit *audit) {
    for (; audit->blindly_paired < audit->uses.count; audit->blindly_paired++) {
        const struct use *use = audit->uses.items[audit->blindly_paired], *rival = use;
        for (size_t i = audit->blindly_paired; i-- && rival == use;)
            rival = audit->uses.items[i]->subject == use->subject && audit->uses.items[i]->changes
                        ? audit->uses.items[i]
                        : use;
        struct program programs[] = {{PROGRAM_RACE, {use, use}}, {PROGRAM_RACE, {use, rival}, use->subject}};
        for (size_t i = 0; i < COUNT_OF(programs) && !use->is_foreign && audit_owns(audit, use->hash); i++)
            if (!audit->options.leaves_out_changed || program_sharing(&programs[i]) != SHARING_CHANGED)
                VEC_PUSH(&audit->to_search, (struct prospect){programs[i]});
    }
}

// A shot stops a call only where it was traced alone. A search also follows what the two do to each other.
bool searches_work_on_pairs(struct audit *audit) {
    struct prospect *best = NULL;
    if (!audit->abilities.can_preempt)
        pair_blindly(audit);
    VEC_EACH (each, &audit->to_search)
        if (!best || search_cost(audit, &each->program) < search_cost(audit, &best->program))
            best = each;
    if (!best)
        return false;
    struct program program = best->program;
    *best = audit->to_search.items[--audit->to_search.count];
    if (searches_count(audit, &program, 0)->verdict.mark == MARK_CRASH ||
        !memory_begin_once(audit, program_hash(&program)) ||
        serial_judge(audit, &program, NULL, NULL) != SERIAL_FINE)
        return true;
    for (size_t i = 0; i < LANES; i++)
        counter_add(&audit->searched, (uintptr_t)program.uses[i]->callable);
    searches_run(audit, (struct search_order){&program, NULL, "trace,conflicts,pairs,points",
                                              LEVER_BIT(LEVER_SCHEDULE), RUNS_FOR_A_PAIR, SEARCH_SECONDS});
    return true;
}

bool searches_work_on_faults(struct audit *audit) {
    const struct use *best = NULL;
    if (audit->target.levers == LEVER_BIT(LEVER_SCHEDULE))
        return false;
    VEC_EACH (each, &audit->uses) {
        const struct use *use = *each;
        if (use->is_traced && !use->is_unusable && !use->is_foreign && (!best || use->rank < best->rank) &&
            !counter_get(&audit->done, use->hash) && audit_owns(audit, use->hash))
            best = use;
    }
    if (!best)
        return false;
    char *strategies = search_fault_strategies(audit->target.levers);
    memory_begin_once(audit, best->hash);
    searches_run(audit,
                 (struct search_order){&(struct program){PROGRAM_ALONE, {best}, .is_brief = true}, NULL,
                                       strategies, audit->target.levers, RUNS_FOR_FAULTS, SEARCH_SECONDS});
    free(strategies);
    return true;
}
