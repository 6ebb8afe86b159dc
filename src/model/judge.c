#include "model/judge.h"

#include "model/names.h"

const struct rule judge_rules[] = {
    // Generated calls get what they ask for. Any caller can take a Python lock twice, but a mutex is the
    // library's own affair.
    {"asked-to-hang", "waited, looped or allocated without end, as generated arguments may ask",
     .kind_properties = KIND_IS_HANG, .all_facts = FACT_GENERATED_ARGUMENTS,
     .no_facts = FACT_NATIVE_DEADLOCK},
    {"asked-to-exit", "exited, as a generated call may ask", .kind = KIND_EXIT,
     .all_facts = FACT_GENERATED_ARGUMENTS},
    {"asked-for-too-much", "aborted on a huge allocation that generated arguments asked for",
     .kind = KIND_ABORT, .all_facts = FACT_GENERATED_ARGUMENTS | FACT_SAYS_OUT_OF_MEMORY,
     .no_levers = LEVER_BIT(LEVER_ALLOC)},

    // The function was not written to be called by many threads at once, so only a crash counts.
    {"stress", "raised an exception or hung when it was called on many threads at once",
     .kind_properties = KIND_IS_ORDINARY | KIND_IS_HANG, .all_facts = FACT_STRESS},

    // Correct code raises when a fault strikes, and a thread that it ends may leave others waiting.
    {"exception-after-fault", "raised an exception that an injected fault explains",
     .kind_properties = KIND_IS_ORDINARY, .lever_properties = LEVER_EXPLAINS_EXCEPTIONS},
    {"exception-after-timeout", "raised an exception that an early timeout explains",
     .kind_properties = KIND_IS_ORDINARY, .all_facts = FACT_EARLY_TIMEOUT},
    // Code that starts collections itself may count on knowing when the next one comes.
    {"assert-after-early-collection",
     "failed a Python assertion after an injected collection and its own, or with a real timer set",
     .kind = KIND_EXCEPTION, .all_facts = FACT_ASSERTION_ERROR, .levers = LEVER_BIT(LEVER_GC),
     .unless_named = true},
    {"lost-exception", "lost an exception that CPython had no memory to raise", .kind = KIND_BAD_ERROR_RETURN,
     .all_facts = FACT_EXCEPTION_LOST, .levers = LEVER_BIT(LEVER_ALLOC)},
    {"hang-after-fault", "hung after an injected fault", .kind_properties = KIND_IS_HANG,
     .lever_properties = LEVER_EXPLAINS_HANGS},
    {"hang-after-exception", "hung after an injected fault or an early timeout had ended a thread",
     .kind_properties = KIND_IS_HANG, .all_facts = FACT_EXCEPTION_PASSED,
     .no_facts = FACT_LIBRARY_THREAD_DIED},
    {"hang-after-timeout", "hung after an early timeout", .kind_properties = KIND_IS_HANG,
     .except_kind = KIND_DEADLOCK, .all_facts = FACT_EARLY_TIMEOUT},

    // A program may choose to end when it has no memory, or when its watchdog fires.
    {"abort-for-memory", "aborted on purpose for lack of memory", .kind_properties = KIND_IS_DELIBERATE,
     .all_facts = FACT_SAYS_OUT_OF_MEMORY, .no_facts = FACT_ESCAPED_EXTENSION,
     .levers = LEVER_BIT(LEVER_ALLOC)},
    {"abort-after-alloc", "called abort() after a failed allocation", .kind = KIND_ABORT,
     .levers = LEVER_BIT(LEVER_ALLOC), .unless_named = true},
    {"assert-after-alloc", "failed a C assertion after a failed allocation", .kind = KIND_ASSERTION,
     .levers = LEVER_BIT(LEVER_ALLOC), .unless_named = true},
    {"abort-in-handler", "called abort() on purpose when a signal came", .kind = KIND_ABORT,
     .all_facts = FACT_HANDLER_ABORT, .levers = LEVER_BIT(LEVER_SIGNAL), .unless_named = true},
    {"abort-after-timeout", "called abort() on purpose after an early timeout", .kind = KIND_ABORT,
     .all_facts = FACT_OWN_ABORT | FACT_EARLY_TIMEOUT},

    // Any code needs some stack. A run cannot show whether recursion has a limit that it never reached.
    {"shallow-overflow", "needed more than a small stack, without deep recursion",
     .kind = KIND_STACK_OVERFLOW, .no_facts = FACT_DEEP_RECURSION, .levers = LEVER_BIT(LEVER_STACK)},
    {"limited-recursion", "overflowed a small stack in recursion that the interpreter limits",
     .kind = KIND_STACK_OVERFLOW, .all_facts = FACT_INTERPRETER_LIMITS, .levers = LEVER_BIT(LEVER_STACK)},
    {"small-stack-recursion", "overflowed a small stack in recursion that may have a limit of its own",
     .kind = KIND_STACK_OVERFLOW, .no_facts = FACT_TEARDOWN, .levers = LEVER_BIT(LEVER_STACK),
     .unless_named = true},
};
const unsigned judge_rule_count = sizeof judge_rules / sizeof *judge_rules;

const struct rule *rule_named(const char *name) {
    for (unsigned i = 0; i < judge_rule_count; i++)
        if (name_is(judge_rules[i].name, name))
            return &judge_rules[i];
    return NULL;
}

uint32_t rule_levers(const struct rule *rule) {
    return rule->levers | levers_with(rule->lever_properties);
}

static bool applies(const struct rule *rule, const struct run_facts *run) {
    uint32_t levers = rule_levers(rule), faults = run->faults & ~(rule->unless_named ? run->named : 0);
    return (!rule->kind || run->kind == rule->kind) && run->kind != rule->except_kind &&
           (!rule->kind_properties || kind_has(run->kind, rule->kind_properties)) &&
           (run->facts & rule->all_facts) == rule->all_facts && !(run->facts & rule->no_facts) &&
           (!levers || (faults & levers)) && !(run->faults & rule->no_levers);
}

const struct rule *judge(const struct run_facts *run) {
    for (unsigned i = 0; i < judge_rule_count; i++)
        if (applies(&judge_rules[i], run))
            return &judge_rules[i];
    return NULL;
}

enum { DEEP_STACK = 100, REPEATS = 3 };

static bool is_deep_recursion(const struct raw_stack *stack) {
    uint32_t count = stack->native_count < MAX_NATIVE_FRAMES ? stack->native_count : MAX_NATIVE_FRAMES;
    uint32_t repeating = 0;
    for (uint32_t i = 0; i < count; i++) {
        uint32_t seen = 0;
        for (uint32_t k = 0; k < count; k++)
            seen += stack->native[k] == stack->native[i];
        repeating += seen >= REPEATS;
    }
    return stack->depth >= DEEP_STACK && 2 * repeating > count;
}

// Python's own locks are semaphores or futexes.
static bool waits_for_native_lock(const struct channel *channel) {
    for (uint32_t i = 0; i < channel->result.stack_count && i < MAX_STACKS; i++) {
        const struct raw_stack *stack = &channel->stacks[i];
        if (stack->role == STACK_THREAD && stack->wait >= WAIT_MUTEX && stack->wait <= WAIT_ONCE)
            return true;
    }
    return false;
}

static unsigned fact_if(bool holds, enum fact fact) {
    return holds ? fact : 0;
}

struct run_facts run_facts_read(const struct channel *channel, enum kind kind, const struct raw_stack *failed,
                                uint32_t named) {
    const struct result *result = &channel->result;
    unsigned facts =
        fact_if(channel->request.mode == MODE_STRESS, FACT_STRESS) |
        fact_if(result->excuses & EXCUSE_ARGUMENTS, FACT_GENERATED_ARGUMENTS) |
        fact_if(result->excuses & EXCUSE_TIMEOUT, FACT_EARLY_TIMEOUT) |
        fact_if(result->excuses & EXCUSE_USED, FACT_EXCEPTION_PASSED) |
        fact_if(result->excuses & EXCUSE_ONLY_LIBRARY, FACT_LIBRARY_THREAD_DIED) |
        fact_if(result->excuses & EXCUSE_LOST_EXCEPTION, FACT_EXCEPTION_LOST) |
        fact_if(kind == KIND_DEADLOCK && waits_for_native_lock(channel), FACT_NATIVE_DEADLOCK) |
        fact_if(kind == KIND_STACK_OVERFLOW && failed && is_deep_recursion(failed), FACT_DEEP_RECURSION) |
        fact_if(result->bounded_recursion, FACT_INTERPRETER_LIMITS);
    return (struct run_facts){kind, facts, result->excuses & ALL_LEVERS, named};
}
