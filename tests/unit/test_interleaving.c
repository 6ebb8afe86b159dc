#include "search/interleaving.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

enum { DRAWS = 6000 };

// Two threads of unlike code, which touch one address `counts` times.
static struct base base_with(const uint32_t counts[2], const uint16_t flags[2]) {
    struct base base = {.thread_count = 3};
    for (uint16_t thread = 0; thread < 2; thread++)
        for (uint32_t nth = 1; nth <= counts[thread]; nth++)
            VEC_PUSH(&base.sharings, (struct sharing){{{1, thread + 1u}, nth},
                                                      thread + 1u,
                                                      7,
                                                      thread * 100u + nth,
                                                      (uint16_t)(thread + 1),
                                                      flags[thread]});
    return base;
}

// Returns how many classes of order were drawn, and how often the commonest was.
static size_t count_classes(struct base base, uint32_t *most) {
    struct random random = {1};
    struct counter classes = {0};
    static struct interleaving model;
    static struct prediction prediction;
    *most = 0;
    for (int draw = 0; draw < DRAWS; draw++) {
        assert_true(interleaving_pick(&model, &base, &random));
        interleaving_draw(&model, &random);
        interleaving_predict(&model, &prediction);
        uint32_t count = counter_add(&classes, prediction.signature) + 1;
        *most = count > *most ? count : *most;
    }
    size_t count = classes.count;
    counter_free(&classes);
    VEC_FREE(&base.sharings);
    return count;
}

static void every_order_of_writes_is_equally_likely(void **state) {
    (void)state;
    uint32_t most;
    // 5 writes and 2 have 21 orders. A walk that tosses a coin would draw one of them a quarter of the time.
    assert_int_equal(
        count_classes(base_with((uint32_t[]){5, 2}, (uint16_t[]){ACCESS_WRITE, ACCESS_WRITE}), &most), 21);
    assert_in_range(most, DRAWS / 21, DRAWS / 21 * 5 / 4);
}

static void all_orders_of_reads_are_equivalent(void **state) {
    (void)state;
    uint32_t most;
    assert_int_equal(count_classes(base_with((uint32_t[]){3, 3}, (uint16_t[]){0, 0}), &most), 1);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(every_order_of_writes_is_equally_likely),
                                       cmocka_unit_test(all_orders_of_reads_are_equivalent)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
