// Each rule of the judge, with a run that it excuses and the nearest runs that it must not.
#include "model/judge.h"
#include "util/memory.h"

#include <setjmp.h>
#include <stdarg.h>
#include <string.h>

#include <cmocka.h>

#define BY(lever) LEVER_BIT(LEVER_##lever)
#define FINDING "finding"

static const struct {
    const char *verdict;
    struct run_facts run;
} cases[] = {
    {"asked-to-hang", {KIND_TIMEOUT, FACT_GENERATED_ARGUMENTS, 0, 0}},
    {"asked-to-hang", {KIND_DEADLOCK, FACT_GENERATED_ARGUMENTS, 0, 0}},
    {FINDING, {KIND_DEADLOCK, FACT_GENERATED_ARGUMENTS | FACT_NATIVE_DEADLOCK, 0, 0}},
    {FINDING, {KIND_TIMEOUT, 0, 0, 0}},

    {"asked-to-exit", {KIND_EXIT, FACT_GENERATED_ARGUMENTS, 0, 0}},
    {FINDING, {KIND_EXCEPTION, FACT_GENERATED_ARGUMENTS, 0, 0}},
    {FINDING, {KIND_EXIT, 0, 0, 0}},

    {"asked-for-too-much", {KIND_ABORT, FACT_GENERATED_ARGUMENTS | FACT_SAYS_OUT_OF_MEMORY, 0, 0}},
    {FINDING, {KIND_ABORT, FACT_GENERATED_ARGUMENTS, 0, 0}},
    {FINDING, {KIND_ABORT, FACT_SAYS_OUT_OF_MEMORY, 0, 0}},
    {FINDING,
     {KIND_ABORT, FACT_GENERATED_ARGUMENTS | FACT_SAYS_OUT_OF_MEMORY | FACT_ESCAPED_EXTENSION, BY(ALLOC),
      BY(ALLOC)}},

    {"stress", {KIND_EXCEPTION, FACT_STRESS, 0, 0}},
    {"stress", {KIND_TIMEOUT, FACT_STRESS, 0, 0}},
    {FINDING, {KIND_ABORT, FACT_STRESS, 0, 0}},

    {"exception-after-fault", {KIND_EXCEPTION, 0, BY(ALLOC), BY(ALLOC)}},
    {"exception-after-fault", {KIND_EXIT, 0, BY(SIGNAL), 0}},
    {FINDING, {KIND_EXCEPTION, 0, BY(GC) | BY(SHUTDOWN), 0}},

    {"exception-after-timeout", {KIND_EXCEPTION, FACT_EARLY_TIMEOUT, 0, 0}},
    {FINDING, {KIND_ASSERTION, FACT_EARLY_TIMEOUT, 0, 0}},

    {"lost-exception", {KIND_BAD_ERROR_RETURN, FACT_EXCEPTION_LOST, BY(ALLOC), 0}},
    {FINDING, {KIND_BAD_ERROR_RETURN, 0, BY(ALLOC), 0}},

    {"hang-after-fault", {KIND_DEADLOCK, FACT_NATIVE_DEADLOCK, BY(ALLOC), 0}},
    {FINDING, {KIND_DEADLOCK, 0, BY(SIGNAL), 0}},

    {"hang-after-exception", {KIND_DEADLOCK, FACT_EXCEPTION_PASSED, BY(SIGNAL), 0}},

    {"hang-after-timeout", {KIND_LIVELOCK, FACT_EARLY_TIMEOUT, 0, 0}},
    {FINDING, {KIND_DEADLOCK, FACT_EARLY_TIMEOUT, 0, 0}},

    {"abort-for-memory", {KIND_ABORT, FACT_SAYS_OUT_OF_MEMORY, BY(ALLOC), BY(ALLOC)}},
    {"abort-for-memory", {KIND_FATAL_ERROR, FACT_SAYS_OUT_OF_MEMORY, BY(ALLOC), 0}},
    {FINDING, {KIND_FATAL_ERROR, 0, BY(ALLOC), 0}},
    {FINDING, {KIND_ABORT, FACT_SAYS_OUT_OF_MEMORY | FACT_ESCAPED_EXTENSION, BY(ALLOC), BY(ALLOC)}},

    {"abort-after-alloc", {KIND_ABORT, FACT_SAYS_OUT_OF_MEMORY | FACT_ESCAPED_EXTENSION, BY(ALLOC), 0}},
    {"abort-after-alloc", {KIND_ABORT, 0, BY(ALLOC), BY(GC)}},
    {FINDING, {KIND_ABORT, 0, BY(ALLOC), BY(ALLOC)}},

    {"assert-after-alloc", {KIND_ASSERTION, 0, BY(ALLOC), 0}},
    {FINDING, {KIND_ASSERTION, 0, BY(ALLOC), BY(ALLOC)}},

    {"assert-after-early-collection", {KIND_EXCEPTION, FACT_ASSERTION_ERROR, BY(GC), 0}},
    {FINDING, {KIND_EXCEPTION, FACT_ASSERTION_ERROR, BY(GC), BY(GC)}},
    {FINDING, {KIND_EXCEPTION, FACT_ASSERTION_ERROR, 0, 0}},

    {"abort-in-handler", {KIND_ABORT, FACT_HANDLER_ABORT, BY(SIGNAL), 0}},
    {FINDING, {KIND_ABORT, FACT_HANDLER_ABORT, BY(SIGNAL), BY(SIGNAL)}},
    {FINDING, {KIND_ABORT, 0, BY(SIGNAL), 0}},
    {FINDING, {KIND_ABORT, FACT_HANDLER_ABORT, 0, 0}},

    {"abort-after-timeout", {KIND_ABORT, FACT_OWN_ABORT | FACT_EARLY_TIMEOUT, 0, 0}},
    {FINDING, {KIND_ABORT, FACT_EARLY_TIMEOUT, 0, 0}},
    {FINDING, {KIND_ABORT, FACT_OWN_ABORT, 0, 0}},

    {"shallow-overflow", {KIND_STACK_OVERFLOW, 0, BY(STACK), BY(STACK)}},
    {FINDING, {KIND_STACK_OVERFLOW, 0, 0, 0}},

    {"limited-recursion",
     {KIND_STACK_OVERFLOW, FACT_DEEP_RECURSION | FACT_INTERPRETER_LIMITS, BY(STACK), BY(STACK)}},
    {FINDING, {KIND_STACK_OVERFLOW, FACT_DEEP_RECURSION | FACT_INTERPRETER_LIMITS, 0, 0}},

    {"small-stack-recursion", {KIND_STACK_OVERFLOW, FACT_DEEP_RECURSION, BY(STACK), 0}},
    {FINDING, {KIND_STACK_OVERFLOW, FACT_DEEP_RECURSION, BY(STACK), BY(STACK)}},
    {FINDING, {KIND_STACK_OVERFLOW, FACT_DEEP_RECURSION | FACT_TEARDOWN, BY(STACK), 0}},
};

static void each_case_gets_its_verdict(void **state) {
    (void)state;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const struct rule *rule = judge(&cases[i].run);
        if (strcmp(rule ? rule->name : FINDING, cases[i].verdict) != 0)
            fail_msg("case %zu is %s, not %s", i, rule ? rule->name : FINDING, cases[i].verdict);
    }
}

static void each_rule_has_a_case(void **state) {
    (void)state;
    for (unsigned rule = 0; rule < judge_rule_count; rule++) {
        bool has_case = false;
        for (size_t i = 0; i < COUNT_OF(cases); i++)
            has_case |= strcmp(cases[i].verdict, judge_rules[rule].name) == 0;
        if (!has_case)
            fail_msg("%s has no case", judge_rules[rule].name);
    }
}

static void nothing_excuses_damage_to_memory(void **state) {
    (void)state;
    for (enum kind kind = 0; kind < KIND_COUNT; kind++)
        for (unsigned facts = 0; kind_has(kind, KIND_IS_LATE) && facts < 2 * FACT_ASSERTION_ERROR; facts++)
            assert_null(judge(&(struct run_facts){kind, facts, ALL_LEVERS, 0}));
}

static void recursion_is_deep_and_repeats(void **state) {
    (void)state;
    static const struct {
        uint32_t depth, distinct;
        bool is_recursion;
    } stacks[] = {{5000, 1, true}, {200, 40, true}, {60, 1, false}, {200, 200, false}};
    struct channel *channel = xalloc(sizeof *channel);
    struct raw_stack *stack = channel->stacks;
    for (size_t i = 0; i < COUNT_OF(stacks); i++) {
        stack->depth = stacks[i].depth;
        stack->native_count = stack->depth < MAX_NATIVE_FRAMES ? stack->depth : MAX_NATIVE_FRAMES;
        for (uint32_t frame = 0; frame < stack->native_count; frame++)
            stack->native[frame] = frame % stacks[i].distinct;
        struct run_facts run = run_facts_read(channel, KIND_STACK_OVERFLOW, stack, 0);
        assert_int_equal(run.facts, stacks[i].is_recursion ? FACT_DEEP_RECURSION : 0);
    }
    free(channel);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_case_gets_its_verdict),
        cmocka_unit_test(each_rule_has_a_case),
        cmocka_unit_test(nothing_excuses_damage_to_memory),
        cmocka_unit_test(recursion_is_deep_and_repeats),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
