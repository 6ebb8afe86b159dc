// Makes findings of the runs that failed. That takes ten new processes each, and a type without a lock fails
// in dozens of ways. So those go first whose calls have no finding yet, and those that share the least.
#include "audit/audit_state.h"

#include "util/clock.h"
#include "util/text.h"

#include <glib.h>
#include <math.h>
#include <string.h>

enum {
    MOST_OF_A_SIGNATURE = 3, // that wait at one time, in case the first does not replay
    MOST_FINDINGS = 4,       // of two calls together. More failures of theirs are only counted.
    RUNS_TO_CONFIRM = 3,
    MOST_NUMBERS = 12,
};
#define UNMAPPED_ADDRESS "0x7e57000"
#define SECONDS_FOR_A_SUSPECT \
    20.0 // of the whole audit's, since confirming has only a share, and more will come
#define CONFIRMING_SECONDS 20.0

void suspects_mark(struct audit *audit, const struct program *program, enum kind kind, bool is_confirmed,
                   const char *signature) {
    struct pair *pair = searches_count(audit, program, 0);
    if (pair)
        pair_worsen(pair, mark_of_kind(kind), is_confirmed, signature);
    else
        verdict_worsen(&program->uses[0]->callable->verdict, mark_of_kind(kind), is_confirmed, signature);
}

static char *signature_of_wrong_answer(const struct program *program) {
    const char *one = program->uses[0]->callable->name, *other = program->uses[1]->callable->name;
    int order = strcmp(one, other);
    return text_format("wrong-answer in %s%s%s", order <= 0 ? one : other, order ? " < " : "",
                       order > 0 ? one
                       : order   ? other
                                 : "");
}

void suspects_add(struct audit *audit, const struct program *program, const struct plan *plan,
                  const char *signature, enum kind kind) {
    // One thread that waits for itself does as its calls ask, as with two transactions that both write.
    if (program->form != PROGRAM_RACE && kind_has(kind, KIND_IS_HANG))
        return;
    struct suspect suspect = {
        *program, .signature = signature ? xstrdup(signature) : signature_of_wrong_answer(program),
        .kind = kind, .run = audit->summary.record.runs, .seconds = clock_seconds() - audit->options.began};
    uint64_t key = hash_pair(hash_text(suspect.signature), program_sharing(program));
    bool is_known = counter_get(&audit->confirmed, key);
    // One call may yet prove to take an address, so it is marked only with its finding.
    if (program->uses[1] || is_known)
        suspects_mark(audit, program, kind, is_known, suspect.signature);
    if (is_known || counter_add(&audit->suspected, key) >= MOST_OF_A_SIGNATURE) {
        free(suspect.signature);
        return;
    }
    suspect.program.expected = xstrdup(program->expected);
    plan_copy(&suspect.plan, plan);
    VEC_PUSH(&audit->suspects, suspect);
}

static void suspect_free(struct suspect *suspect) {
    free((char *)suspect->program.expected);
    free(suspect->signature);
    plan_free(&suspect->plan);
}

static bool is_settled(const struct audit *audit, const struct suspect *suspect) {
    return counter_get(&audit->confirmed,
                       hash_pair(hash_text(suspect->signature), program_sharing(&suspect->program)));
}

static bool is_news(const struct suspect *suspect) {
    const struct use *const *uses = suspect->program.uses;
    return uses[1] && !uses[0]->callable->is_special && !uses[1]->callable->is_special &&
           !(uses[0]->callable->findings && uses[1]->callable->findings);
}

static bool is_repeat(const struct suspect *suspect) {
    const struct use *const *uses = suspect->program.uses;
    long findings = uses[0]->callable->findings + (uses[1] ? uses[1]->callable->findings : 0);
    bool matters = is_news(suspect) || program_sharing(&suspect->program) != SHARING_CHANGED;
    return findings >= MOST_FINDINGS * (matters ? 2 : 1);
}

static double cost_of(const struct suspect *suspect) {
    const struct use *const *uses = suspect->program.uses;
    long first = uses[0]->callable->findings, second = uses[1] ? uses[1]->callable->findings : first;
    double crowding = 0;
    for (size_t i = 0; i < LANES && uses[i]; i++) {
        const struct callable *callable = uses[i]->callable;
        crowding += log2(1 + (double)callable->family->family_findings / 2) + callable->is_special;
        // A callable that fails with many others is likely the one at fault.
        crowding -= callable->findings ? 0 : log2(1 + (double)callable->failed_pairs) / 2;
    }
    crowding -= uses[1] && uses[0]->callable == uses[1]->callable && !first ? 1.5 : 0;
    return 2.0 * (double)first + 1.5 * (double)second + crowding + program_sharing(&suspect->program) +
           (suspect->program.form == PROGRAM_RACE ? 0 : 3) + (suspect->kind == KIND_WRONG_ANSWER ? 1 : 0);
}

// NULL if it does not fail. Otherwise the caller frees the message.
static char *failure_of(struct audit *audit, const struct program *program, const struct plan *plan,
                        const char *signature) {
    struct outcome outcome;
    runs_make_one(audit, &(struct job){*program, *plan}, &outcome);
    bool fails = runs_is_suspect(&outcome) && (!signature || text_equals(outcome.signature, signature));
    char *message = fails ? xstrdup(outcome.report.message) : NULL;
    outcome_free(&outcome);
    return message;
}

static void try_simpler(struct audit *audit, struct suspect *suspect, struct program simpler,
                        const struct plan *plan) {
    char *message = failure_of(audit, &simpler, plan, suspect->signature);
    if (message)
        suspect->program = simpler;
    if (message && plan != &suspect->plan)
        plan_copy(&suspect->plan, plan);
    free(message);
}

static void simplify(struct audit *audit, struct suspect *suspect) {
    struct program given = suspect->program, brief = given;
    brief.is_brief = true;
    if (!given.is_brief)
        try_simpler(audit, suspect, brief, &suspect->plan);
    for (size_t i = 0; i < LANES && suspect->program.uses[1]; i++)
        try_simpler(audit, suspect,
                    (struct program){PROGRAM_ALONE, {given.uses[i]}, .is_brief = suspect->program.is_brief},
                    &(struct plan){0});
    if (!suspect->program.uses[1] && given.uses[1]) // The pair had no part in it.
        table_clear_pair(&audit->summary.table, searches_count(audit, &given, 0));
}

// Some calls take an integer for an address, and rightly crash on ours. Then the fault moves with the
// integer.
static bool takes_address(struct audit *audit, const struct program *program) {
    char *code = program_code(program);
    GRegex *number = g_regex_new("(?<![\\w.'])-?\\d+(?![\\w.'])|\\bTrue\\b", 0, 0, NULL);
    GMatchInfo *match;
    bool does = false;
    g_regex_match(number, code, 0, &match);
    for (int i = 0, start, end; i < MOST_NUMBERS && !does && g_match_info_fetch_pos(match, 0, &start, &end) &&
                                g_match_info_matches(match);
         i++) {
        struct program changed = *program;
        char *text = text_format("%.*s%s%s", start, code, UNMAPPED_ADDRESS, code + end);
        changed.code = text;
        char *message = failure_of(audit, &changed, &(struct plan){0}, NULL);
        const char *address = message ? strstr(message, "0x") : NULL;
        does = address && labs(strtol(address, NULL, 16) - strtol(UNMAPPED_ADDRESS, NULL, 16)) < 4096;
        free(message);
        free(text);
        g_match_info_next(match, NULL);
    }
    g_match_info_free(match);
    g_regex_unref(number);
    free(code);
    return does;
}

// A package's Python code may see to it that its private parts never get such arguments.
static bool is_private(const struct audit *audit, const struct program *program) {
    char *code = program_code(program), **parts = g_strsplit(code, audit->options.module, -1),
         *rest = g_strjoinv("", parts);
    bool is = g_regex_match_simple("(?<![\\w.])_[a-z]\\w*\\.|[.']_[A-Za-z]", rest, 0, 0);
    g_strfreev(parts);
    g_free(rest);
    free(code);
    return is;
}

// A marked pair gets no more shots, so one that loses its mark gets a search instead.
static void drop(struct audit *audit, const struct suspect *suspect) {
    struct prospect prospect = {suspect->program};
    struct pair *pair = searches_count(audit, &suspect->program, 0);
    audit->dropped++;
    if (pair)
        table_clear_pair(&audit->summary.table, pair);
    prospect.program.expected = NULL;
    if (suspect->program.form == PROGRAM_RACE)
        VEC_PUSH(&audit->to_search, prospect);
}

static void examine(struct audit *audit, struct suspect *suspect) {
    if (suspect->kind != KIND_WRONG_ANSWER)
        simplify(audit, suspect);
    struct callable *callable = suspect->program.uses[0]->callable;
    bool needs_no_race =
        suspect->program.form == PROGRAM_ALONE || !(plan_levers(&suspect->plan) & LEVER_BIT(LEVER_SCHEDULE));
    if (needs_no_race && is_private(audit, &suspect->program)) {
        suspects_mark(audit, &suspect->program, suspect->kind, false, suspect->signature);
        audit->private_failures += !counter_add(&audit->suspected, hash_text(suspect->signature));
        return;
    }
    if (suspect->program.form == PROGRAM_ALONE &&
        (callable->takes_address || takes_address(audit, &suspect->program))) {
        if (!callable->takes_address)
            audit_note(audit, "%s crashed on a number that is taken for an address, which is no bug.",
                       callable->name);
        callable->takes_address = true;
        return;
    }
    if (!searches_run(audit,
                      (struct search_order){&suspect->program, &suspect->plan, "", audit->target.levers,
                                            RUNS_TO_CONFIRM, CONFIRMING_SECONDS, suspect}) &&
        !audit_is_over(audit))
        drop(audit, suspect);
}

static bool work(struct audit *audit, bool wants_news) {
    struct suspect *best = NULL;
    VEC_EACH (each, &audit->suspects)
        if (is_settled(audit, each) ||
            (!is_repeat(each) && (!wants_news || is_news(each)) &&
             (!best || (!is_settled(audit, best) && cost_of(each) < cost_of(best)))))
            best = each;
    if (!best)
        return false;
    struct suspect suspect = *best;
    memmove(best, best + 1, (size_t)(audit->suspects.items + --audit->suspects.count - best) * sizeof *best);
    if (is_settled(audit, &suspect))
        suspects_mark(audit, &suspect.program, suspect.kind, true, suspect.signature);
    else
        examine(audit, &suspect);
    suspect_free(&suspect);
    return true;
}

bool suspects_are_waiting(const struct audit *audit) {
    size_t waiting = 0;
    VEC_EACH (each, &audit->suspects)
        waiting += !is_settled(audit, each) && !is_repeat(each);
    return !audit->options.runs && (double)waiting * SECONDS_FOR_A_SUSPECT > audit_seconds_left(audit);
}

bool suspects_work_on_news(struct audit *audit) {
    return work(audit, true);
}

bool suspects_work(struct audit *audit) {
    return work(audit, false);
}

void suspects_finish(struct audit *audit) {
    struct counter counted = {0};
    VEC_EACH (each, &audit->suspects) {
        if (is_settled(audit, each))
            suspects_mark(audit, &each->program, each->kind, true, each->signature);
        else
            *(is_repeat(each) ? &audit->repeats : &audit->not_confirmed) +=
                !counter_add(&counted, hash_text(each->signature));
        suspect_free(each);
    }
    VEC_FREE(&audit->suspects);
    counter_free(&counted);
}
