// One test's campaign. It searches and shrinks on the suite's drivers. Its target loads that test alone, so
// that is what the confirming replays start, and what a case records.
#include "suite/suite_state.h"

#include "util/clock.h"
#include "util/text.h"

#include <math.h>

struct test_search {
    struct suite *suite;
    char *strategies; // or NULL for all
    struct test_result result;
};

void suite_stop_drivers(struct suite *suite) {
    for (long i = 0; i < suite->options.jobs; i++)
        driver_stop(&suite->drivers[i]);
}

bool suite_warm_drivers(struct suite *suite) {
    struct error ignored; // Each test's own campaign will meet the same problem, or do without sharing.
    for (long i = 0; i < suite->options.jobs && !suite->cannot_share; i++)
        if (suite->drivers[i].state == DRIVER_STOPPED) {
            driver_stop(&suite->drivers[i]);
            suite->cannot_share = !driver_start(&suite->drivers[i], &suite->loaded, 0, &ignored);
        }
    for (long i = 0; i < suite->options.jobs && !suite->cannot_share; i++)
        suite->cannot_share = !driver_await_ready(&suite->drivers[i], &ignored) ||
                              suite->loaded.fork_point != FORK_AFTER_IMPORT;
    if (suite->cannot_share)
        suite_stop_drivers(suite);
    return !suite->cannot_share;
}

void suite_give_result(struct suite *suite, const struct suite_test *test, const struct test_result *result) {
    suite->failures += result->fails;
    suite->options.on_result((size_t)(test - suite->batch->tests.items), result, suite->options.context);
}

static void add_once(struct words *words, const char *word) {
    if (!words_hold(words, word))
        words_add(words, word);
}

static bool is_known(const char *signature, void *context) {
    struct test_search *search = context;
    const struct suite *suite = search->suite;
    if (suite->options.is_suppressed(signature, suite->options.context))
        add_once(&search->result.suppressed, signature);
    else if (counter_get(&suite->known, hash_text(signature)))
        add_once(&search->result.repeats, signature);
    else
        return false;
    return true;
}

static void on_known_cause(const struct finding *known, void *context) {
    is_known(known->signature, context);
}

static void lend_drivers(struct suite *suite, struct target *alone, const char *selection) {
    for (long i = 0; i < suite->options.jobs; i++) {
        suite->drivers[i].target = alone;
        suite->drivers[i].selection = selection;
    }
}

// Returns the campaign, for the caller to free.
static struct campaign *run_campaign(struct test_search *search, const struct suite_test *test,
                                     struct target *alone, struct test_budget budget, bool is_shared,
                                     struct error *error) {
    struct suite *suite = search->suite;
    target_free(alone);
    target_copy(alone, &suite->batch->target);
    free(alone->label);
    alone->label = xstrdup(test->label);
    words_free(&alone->args);
    words_extend(&alone->args, &test->args);
    struct campaign_loans loans = {.drivers = is_shared ? suite->drivers : NULL,
                                   .symbols = suite->symbols,
                                   .places = test->is_required ? NULL : &suite->places,
                                   .is_known = is_known,
                                   .known = &suite->causes,
                                   .on_known = on_known_cause};
    struct campaign *campaign =
        campaign_create(alone, &(struct campaign_options){.began = clock_seconds(),
                                                          .seconds = fmin(budget.seconds, 1e9),
                                                          .runs = budget.runs,
                                                          .jobs = suite->options.jobs,
                                                          .keep_going = budget.keep_going,
                                                          .levers_were_named = alone->named_levers,
                                                          .stop_when_idle = true,
                                                          .times_only_search = true,
                                                          .out = test->out,
                                                          .strategies = search->strategies,
                                                          .loans = loans,
                                                          .context = search});
    if (is_shared)
        lend_drivers(suite, alone, test->selection);
    bool works = campaign_run(campaign, error);
    if (is_shared)
        drivers_take_back(suite->drivers, (size_t)suite->options.jobs, &suite->loaded);
    const struct campaign_summary *summary = campaign_summary(campaign);
    suite->confirming_seconds += summary->confirming_seconds;
    search->result.ending = works ? TEST_SEARCHED : TEST_NOT_TESTED;
    search->result.problem = works ? NULL : error->text;
    search->result.always_fails = summary->always_fails;
    search->result.summary = works ? summary : NULL;
    return campaign;
}

struct test_usage suite_search_test(struct suite *suite, const struct suite_test *test,
                                    struct test_budget budget) {
    struct target alone = {0};
    struct test_search search = {suite};
    struct error error;
    search.strategies = budget.faults_only ? search_fault_strategies(budget.levers) : NULL;
    bool is_shared = suite_warm_drivers(suite);
    struct campaign *campaign = run_campaign(&search, test, &alone, budget, is_shared, &error);
    const struct campaign_summary *summary = search.result.summary;
    // Loading the other tests may have moved the tape's places. Then the failure has to be found again alone.
    if (is_shared && summary && summary->unconfirmed && !summary->findings.count) {
        campaign_free(campaign);
        budget.seconds = test->seconds;
        campaign = run_campaign(&search, test, &alone, budget, false, &error);
        summary = search.result.summary;
    }
    search.result.fails = search.result.repeats.count;
    for (size_t i = 0; summary && i < summary->findings.count; i++) {
        const char *signature = summary->findings.items[i]->signature;
        if (suite->options.is_suppressed(signature, suite->options.context)) // the damage that a race does
            add_once(&search.result.suppressed, signature);
        else
            search.result.fails = true;
        suite_add_known(suite, signature, summary->findings.items[i]->folder);
    }
    struct test_usage usage = {.is_done = !summary || (search.result.fails && !budget.keep_going)};
    if (summary) {
        usage.runs = summary->record.runs;
        usage.seconds = summary->record.seconds - summary->confirming_seconds;
        search.result.levers_left_out = summary->levers & ~budget.levers & ~LEVER_BIT(LEVER_SCHEDULE);
    }
    if (!drivers_interrupted)
        suite_give_result(suite, test, &search.result);
    words_free(&search.result.repeats);
    words_free(&search.result.suppressed);
    campaign_free(campaign);
    target_free(&alone);
    free(search.strategies);
    return usage;
}
