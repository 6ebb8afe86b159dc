#include "search/leads.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

static void leads_come_out_cheapest_first_and_stay_bounded(void **state) {
    (void)state;
    struct random random = {1};
    struct arm arm = {0};
    struct base *base = base_create(&(struct plan){0});
    leads_push(&arm, (struct lead){base, .cost = -1});
    for (int i = 0; i < 200000; i++)
        leads_push(&arm, (struct lead){base, .cost = (float)random_fraction(&random)});
    assert_true(arm.leads.count <= 1 << 16);
    assert_int_equal(base->uses, arm.leads.count + 1);
    assert_true(arm.leads.items[0].cost == -1);
    for (float previous = -1; arm.leads.count;) {
        struct lead lead = leads_pop(&arm);
        assert_true(lead.cost >= previous);
        previous = lead.cost;
        base_release(lead.base);
    }
    assert_int_equal(base->uses, 1);
    base_release(base);
    leads_free(&arm);
}

static void a_full_tally_keeps_its_counts_and_calls_new_keys_common(void **state) {
    (void)state;
    struct tally tally = {0};
    assert_int_equal(tally_add(&tally, 0), 0);
    assert_int_equal(tally_add(&tally, 0), 1);
    for (uint64_t key = 1; key < 1 << 21; key++)
        tally_add(&tally, key);
    assert_int_equal(tally.count, 1 << 20);
    assert_int_equal(tally_get(&tally, 0), 2);
    assert_true(tally_add(&tally, UINT64_MAX) > 100);
    tally_free(&tally);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(leads_come_out_cheapest_first_and_stay_bounded),
        cmocka_unit_test(a_full_tally_keeps_its_counts_and_calls_new_keys_common)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
