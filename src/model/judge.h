// Decides whether a run that went wrong is a finding or only a note. These are Jostle's soundness rules. The
// supervisor and the libFuzzer host both use them, so nothing here allocates or calls libc.
#pragma once

#include "model/channel.h"

enum fact {
    // run_facts_read() finds these in the channel.
    FACT_STRESS = 1 << 0,               // Real threads called the function at once, with no scheduler.
    FACT_GENERATED_ARGUMENTS = 1 << 1,  // Jostle made up the calls, which may ask for anything.
    FACT_EARLY_TIMEOUT = 1 << 2,        // A short wait ran out while another thread could have run.
    FACT_EXCEPTION_PASSED = 1 << 3,     // An excused exception ended a thread, and the run went on.
    FACT_EXCEPTION_LOST = 1 << 4,       // CPython may have dropped an exception for lack of memory.
    FACT_NATIVE_DEADLOCK = 1 << 5,      // A deadlock involves a library's own lock, not only Python's.
    FACT_DEEP_RECURSION = 1 << 6,       // The failing thread's stack mostly repeats itself.
    FACT_INTERPRETER_LIMITS = 1 << 7,   // CPython was counting the levels of that recursion.
    FACT_LIBRARY_THREAD_DIED = 1 << 20, // A failed system call ended a library's own thread, and no other.

    // These take the run's output or its symbols. A caller that has neither leaves them out.
    FACT_SAYS_OUT_OF_MEMORY = 1 << 8, // Its last words were that memory ran out.
    FACT_ESCAPED_EXTENSION = 1 << 9,  // A C++ exception that should have become Python's ended the process.
    FACT_OWN_ABORT =
        1 << 10, // The target called abort() itself, and no failed check of a runtime library did.
    FACT_HANDLER_ABORT = 1 << 11, // It did so in a signal handler, or by os.abort(), which may be in one.
    FACT_TEARDOWN = 1 << 12,      // The recursion is of destructors, which cannot refuse to go deeper.
    FACT_ASSERTION_ERROR = 1 << 13,
};

struct run_facts {
    enum kind kind;
    unsigned facts;  // enum fact
    uint32_t faults; // the levers that injected one
    uint32_t named;  // the levers whose every failure the user wants as a finding
};

// A failure is a note if it meets all of a rule's conditions. A member that is zero sets no condition.
struct rule {
    const char *name; // stored with a note, so never change one
    const char *text; // completes "the run ..."
    enum kind kind, except_kind;
    unsigned kind_properties; // It has one of these.
    unsigned all_facts, no_facts;
    uint32_t levers;           // One of these injected a fault.
    unsigned lever_properties; // Or a lever with one of these did.
    uint32_t no_levers;        // None of these did.
    bool unless_named;         // Naming the lever makes the failure a finding.
};

// `failed` is the stack of the thread that failed, or NULL. `kind` may be more exact than the channel's.
struct run_facts run_facts_read(const struct channel *channel, enum kind kind, const struct raw_stack *failed,
                                uint32_t named);

// The first rule that makes the failure a note, or NULL for a finding.
const struct rule *judge(const struct run_facts *run);

// The levers whose faults the rule takes to be the cause. If the run fails without them, it was wrong.
uint32_t rule_levers(const struct rule *rule);

// NULL if there is no such rule.
const struct rule *rule_named(const char *name);

extern const struct rule judge_rules[];
extern const unsigned judge_rule_count;
