#include "search/budget.h"
#include "util/clock.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

// Tells the budget of a run that began this long ago.
static void spend(struct budget *budget, enum run_mode mode, double seconds) {
    struct proposal proposal = {.mode = mode, .began = clock_seconds() - seconds};
    budget_observe(budget, &(struct observation){&proposal});
}

static void a_dear_trace_waits_for_plain_runs_and_is_cut_off(void **state) {
    (void)state;
    struct budget budget;
    budget_start(&budget, 4000, 100);
    assert_true(budget_trace_limit(&budget) == 1000);
    assert_false(budget_allows_trace(&budget));
    spend(&budget, MODE_PLAIN, 300);
    assert_true(budget_allows_trace(&budget));
    spend(&budget, MODE_TRACE_CONFLICTS, 1000);
    assert_false(budget_allows_trace(&budget));
}

static void a_long_run_waits_for_short_ones(void **state) {
    (void)state;
    struct budget budget;
    budget_start(&budget, 100, 30);
    budget.usual = 30;
    assert_true(budget_allows_length(&budget, 0.1));
    assert_false(budget_allows_length(&budget, 1));
    for (int run = 0; run < 6; run++)
        spend(&budget, MODE_PLAIN, 3);
    assert_true(budget_allows_length(&budget, 1));
    spend(&budget, MODE_PLAIN, 30);
    assert_false(budget_allows_length(&budget, 1));
}

static void a_cheap_trace_comes_at_once(void **state) {
    (void)state;
    struct budget budget;
    budget_start(&budget, 10, 0.02);
    assert_true(budget_allows_trace(&budget));
}

static void a_campaign_that_is_bounded_by_runs_ignores_the_clock(void **state) {
    (void)state;
    struct budget budget;
    budget_start(&budget, 0, 100);
    spend(&budget, MODE_TRACE_CONFLICTS, 1000);
    assert_true(budget_allows_trace(&budget));
    assert_true(budget_trace_limit(&budget) == 0);
}

static void a_choice_before_the_checkpoint_costs_the_whole_run(void **state) {
    (void)state;
    struct channel *channel = xalloc(sizeof *channel);
    const struct event events[] = {{.step = 10, .runnable = 1}, {.step = 5000, .runnable = 3}};
    channel->result.processor_time = 2000000000;
    channel->result.checkpoint_count = 1;
    channel->checkpoints[0] = (struct checkpoint_mark){1, 1990000000};
    struct budget budget;
    budget_start(&budget, 60, 2);
    budget_observe(&budget, &(struct observation){&(struct proposal){.searcher = SIZE_MAX}, channel,
                                                  .events = events, .event_count = 2});
    assert_true(budget_length_of(&budget, &(struct choice){CHOICE_PAUSE, .step = 5000}, 1) == 1);
    assert_true(budget_length_of(&budget, &(struct choice){CHOICE_GC, .step = 10}, 1) > 50);
    assert_true(budget_length_of(&budget, &(struct choice){CHOICE_HEAP}, 1) > 50);
    budget_free(&budget);
    free(channel);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_dear_trace_waits_for_plain_runs_and_is_cut_off),
                                       cmocka_unit_test(a_long_run_waits_for_short_ones),
                                       cmocka_unit_test(a_cheap_trace_comes_at_once),
                                       cmocka_unit_test(a_campaign_that_is_bounded_by_runs_ignores_the_clock),
                                       cmocka_unit_test(a_choice_before_the_checkpoint_costs_the_whole_run)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
