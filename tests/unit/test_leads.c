#include "search/leads.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

static void leads_come_out_cheapest_first_and_stay_bounded(void **state) {
    (void)state;
    struct random random = {1};
    struct searcher searcher = {0};
    struct base *base = base_create(&(struct plan){0});
    leads_push(&searcher, (struct lead){base, .cost = -1});
    for (int i = 0; i < 200000; i++)
        leads_push(&searcher, (struct lead){base, .cost = (float)random_fraction(&random)});
    assert_true(searcher.leads.count <= 1 << 16);
    assert_int_equal(base->uses, searcher.leads.count + 1);
    assert_true(searcher.leads.items[0].cost == -1);
    for (float previous = -1; searcher.leads.count;) {
        struct lead lead = leads_pop(&searcher);
        assert_true(lead.cost >= previous);
        previous = lead.cost;
        base_release(lead.base);
    }
    assert_int_equal(base->uses, 1);
    base_release(base);
    leads_free(&searcher);
}

static void a_full_tally_keeps_its_counts_and_calls_new_keys_common(void **state) {
    (void)state;
    struct counter tally = {0};
    assert_int_equal(counter_add(&tally, 0), 0);
    assert_int_equal(counter_add(&tally, 0), 1);
    for (uint64_t key = 1; key < 1 << 21; key++)
        counter_add(&tally, key);
    assert_int_equal(tally.count, 1 << 20);
    assert_int_equal(counter_get(&tally, 0), 2);
    assert_true(counter_add(&tally, UINT64_MAX) > 100);
    counter_free(&tally);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(leads_come_out_cheapest_first_and_stay_bounded),
        cmocka_unit_test(a_full_tally_keeps_its_counts_and_calls_new_keys_common)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
