#include "search/search.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>

#include <cmocka.h>

enum { SHARDS = 4, TAPES = 400 };

static void a_longer_tape_stays_with_the_shard_that_ran_its_start(void **state) {
    (void)state;
    int taken[SHARDS] = {0};
    for (uint32_t step = 1; step <= TAPES; step++) {
        struct plan plan = {0};
        plan_add(&plan, (struct choice){CHOICE_RANK, .thread = 1, .value = 2});
        plan_add(&plan, (struct choice){CHOICE_PAUSE, .thread = 1, .step = step});
        long shard = search_shard_of(&plan, SHARDS);
        taken[shard]++;
        plan_add(&plan, (struct choice){CHOICE_PAUSE, .thread = 2, .step = 7});
        plan_add(&plan, (struct choice){CHOICE_HEAP, .value = HEAP_GUARD});
        assert_int_equal(search_shard_of(&plan, SHARDS), shard);
        plan_free(&plan);
    }
    for (int shard = 0; shard < SHARDS; shard++)
        assert_true(taken[shard] >= TAPES / SHARDS * 2 / 3 && taken[shard] <= TAPES / SHARDS * 4 / 3);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_longer_tape_stays_with_the_shard_that_ran_its_start)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
