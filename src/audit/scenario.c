#include "audit/scenario.h"

#include "audit/answers.h"
#include "audit/audit_state.h"
#include "audit/collision.h"
#include "finding/runner.h"
#include "search/orders.h"
#include "util/clock.h"
#include "util/text.h"

#include <glib.h>

#define VARIABLE "JOSTLE_SERIAL_ANSWERS"
enum { MOST_THREADS = 4, REPEATS = 3, MOST_ORDERS_TRACED = 4 };
#define RUN_SECONDS 60.0

// Runs on a copy of the target, before its campaign.
struct rehearsal {
    struct target target;
    struct driver driver;
    struct runner runner;
};

static bool rehearsal_begin(struct rehearsal *rehearsal, const struct target *target, const char *setting,
                            struct error *error) {
    *rehearsal = (struct rehearsal){.runner = {&rehearsal->target, &rehearsal->driver, symbols_create(), 1}};
    target_copy(&rehearsal->target, target);
    rehearsal->target.no_checkpoints = true;
    rehearsal->target.run_timeout = target->run_timeout > 0 ? target->run_timeout : RUN_SECONDS;
    if (setting)
        words_add(&rehearsal->target.env, setting);
    return driver_start(&rehearsal->driver, &rehearsal->target, 0, error) &&
           driver_await_ready(&rehearsal->driver, error);
}

static void rehearsal_end(struct rehearsal *rehearsal) {
    driver_stop(&rehearsal->driver);
    symbols_free(rehearsal->runner.symbols);
    target_free(&rehearsal->target);
}

static bool passes(struct rehearsal *rehearsal, const struct plan *plan, struct request request) {
    struct outcome outcome;
    struct error ignored; // The campaign will meet the same problem, and tell of it.
    bool has_passed = runner_run(&rehearsal->runner, plan, request, &outcome, &ignored) &&
                      outcome.verdict == VERDICT_PASSED;
    outcome_free(&outcome);
    return has_passed;
}

// An order in which the function fails, as one that waits for a later thread may, gives no answer.
static void try_order(struct rehearsal *rehearsal, struct serial_answers *answers, const char *order) {
    size_t index = answers->orders.count;
    for (uint32_t turn = 0; turn < REPEATS && rehearsal->driver.channel; turn++) {
        char *question = text_format("%d %s", turn > 0, order);
        struct choice random = choice_pinning(turn + 1);
        runs_ask(&rehearsal->driver, question);
        free(question);
        if (!passes(rehearsal, &(struct plan){{&random, 1}}, (struct request){0}))
            return;
        char *answer = runs_answer(&rehearsal->driver);
        serial_answers_add(answers, index, answer);
        free(answer);
    }
}

// `order` holds the first `placed` threads, of which the first `rising` are in the order in which they start.
// Only those can run before the main thread has gone on to wait for them.
static void try_orders(struct rehearsal *rehearsal, struct serial_answers *answers, unsigned threads,
                       unsigned *order, unsigned placed, unsigned rising) {
    for (unsigned eager = 0; placed == threads && eager <= rising; eager++) {
        char *text = text_format("%u", eager);
        for (unsigned i = 0; i < threads; i++)
            text_append(&text, " %u", order[i]);
        try_order(rehearsal, answers, text);
        free(text);
    }
    for (unsigned next = 0; placed < threads && next < threads; next++) {
        bool is_placed = false;
        for (unsigned i = 0; i < placed; i++)
            is_placed |= order[i] == next;
        order[placed] = next;
        if (!is_placed)
            try_orders(rehearsal, answers, threads, order, placed + 1,
                       rising + (rising == placed && (!placed || order[placed - 1] < next)));
    }
}

static bool is_telling(const struct serial_answers *answers) {
    VEC_EACH (order, &answers->orders)
        VEC_EACH (line, order)
            if (*line && !text_equals(*line, "None"))
                return true;
    return false;
}

static bool gather_answers(struct rehearsal *rehearsal, struct serial_answers *answers, struct error *error) {
    const char *label = rehearsal->target.label;
    runs_ask(&rehearsal->driver, "0 0");
    if (!passes(rehearsal, &(struct plan){0}, (struct request){0}))
        return fail(error,
                    "%s fails with nothing injected, so it has no serial answer; run it without "
                    "--serial-orders to see why",
                    label);
    unsigned threads = rehearsal->driver.channel->exchange.run.calls_announced, order[MOST_THREADS];
    if (!threads || threads > MOST_THREADS)
        return fail(
            error,
            "--serial-orders takes a function that starts from 1 to %d `threading` threads, and %s starts %u",
            MOST_THREADS, label, threads);
    try_orders(rehearsal, answers, threads, order, 0, 0);
    return is_telling(answers) || fail(error,
                                       "--serial-orders compares what %s returns, and that is None or "
                                       "differs in every run; have it return its threads' results",
                                       label);
}

bool scenario_expect_serial_answers(struct target *target, struct words *notes, struct error *error) {
    struct rehearsal rehearsal;
    struct serial_answers answers = {0};
    if (!target->function)
        return fail(error, "--serial-orders compares what a function returns, so it needs FILE.py:FUNCTION");
    bool works = rehearsal_begin(&rehearsal, target, VARIABLE "=", error) &&
                 gather_answers(&rehearsal, &answers, error);
    if (works) {
        char *lists = serial_answers_as_python(&answers);
        VEC_PUSH(&target->env, text_format(VARIABLE "=[%s]", g_strdelimit(lists, "\n", ' ')));
        VEC_PUSH(notes,
                 text_format("Each run's result was compared with those of %zu serial orders of its threads.",
                             answers.orders.count));
        free(lists);
    }
    serial_answers_free(&answers);
    rehearsal_end(&rehearsal);
    return works;
}

struct race_search {
    struct rehearsal rehearsal;
    struct counter tried;
    struct words races;
    double deadline;
    long left_out;
};

static bool is_own_code(const struct race_search *search, const struct channel *channel,
                        const struct conflict *conflict) {
    uint32_t interpreter = channel->abilities.python ? channel->abilities.interpreter_module : 0;
    return search->rehearsal.target.focus.count
               ? (conflict->flags | conflict->other_flags) & ACCESS_FOCUS
               : conflict->first.pc.module != interpreter || conflict->second.pc.module != interpreter;
}

static void hold_at(struct race_search *search, const struct plan *base, const struct conflict *conflict) {
    struct plan plan = {0};
    struct choice pause = pause_at_visit(conflict->thread, conflict->first);
    pause.other = conflict->other_thread + 1;
    plan_copy(&plan, base);
    plan_add(&plan, pause);
    if (passes(&search->rehearsal, &plan,
               (struct request){.mode = MODE_TRACE_CONFLICTS, .lists_modules = true})) {
        const struct channel *channel = search->rehearsal.driver.channel;
        const struct conflict *met = collision_in(channel, &pause, conflict->other_thread, &conflict->second);
        char *text = met ? collision_describe(channel, met, search->rehearsal.runner.symbols) : NULL;
        if (text && !words_hold(&search->races, text))
            words_add(&search->races, text);
        free(text);
    }
    plan_free(&plan);
}

// Returns how many threads the run had.
static uint32_t search_order(struct race_search *search, const struct plan *plan) {
    VEC(struct conflict) bare = {0};
    if (!passes(&search->rehearsal, plan, (struct request){.mode = MODE_TRACE_CONFLICTS}))
        return 0;
    const struct channel *channel = search->rehearsal.driver.channel;
    uint32_t threads = channel->result.thread_count;
    for (const struct conflict *each = channel->conflicts;
         each < channel->conflicts + channel_conflict_count(channel); each++)
        if (conflict_is_bare(each) && is_own_code(search, channel, each) &&
            !counter_add(&search->tried, hash_pair(each->first.pc.offset, each->second.pc.offset)))
            VEC_PUSH(&bare, *each);
    VEC_EACH (conflict, &bare)
        if (clock_seconds() < search->deadline && !drivers_interrupted)
            hold_at(search, plan, conflict);
        else
            search->left_out++;
    VEC_FREE(&bare);
    return threads;
}

bool scenario_find_data_races(struct target *target, double seconds, struct words *notes,
                              struct error *error) {
    struct race_search search = {.deadline = clock_seconds() + seconds};
    if (target->sanitizer == SANITIZER_THREAD) // TSan decides, and the campaign reports what it finds.
        return true;
    bool works = rehearsal_begin(&search.rehearsal, target, NULL, error) &&
                 (search.rehearsal.driver.channel->abilities.can_preempt ||
                  fail(error, "--data-races cannot trace code on this processor; use --sanitizer thread"));
    uint32_t threads = works ? search_order(&search, &(struct plan){0}) : 0;
    for (uint16_t late = 0; late < threads && late < MOST_ORDERS_TRACED && clock_seconds() < search.deadline;
         late++)
        search_order(&search, &(struct plan){{&(struct choice){CHOICE_PAUSE, late}, 1}});
    VEC_EACH (race, &search.races)
        VEC_PUSH(notes, text_format("Data race: %s.", *race));
    if (!search.races.count)
        VEC_PUSH(notes, threads ? text_format(
                                      "No data race was seen, in %zu conflicts that no lock seemed to cover.",
                                      search.tried.count)
                                : xstrdup("No data race could be looked for, since the traced run failed."));
    if (search.left_out)
        VEC_PUSH(notes, text_format("%ld conflicts were not tried for data races, for lack of time.",
                                    search.left_out));
    words_free(&search.races);
    counter_free(&search.tried);
    rehearsal_end(&search.rehearsal);
    return works;
}
