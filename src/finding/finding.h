// A finding: what failed, what it needs, and how it came about. docs/cases.md gives it as case.json.
// It owns all that it points to. A stored one may lack anything: texts are then NULL, and numbers -1.
#pragma once

#include "exec/target.h"
#include "triage/triage.h"
#include "util/schema.h"

#include <limits.h>

// Where a thread was.
struct thread_stacks {
    long thread;
    struct stack native, python;
};

// A scheduling point by name (model/anchor.h).
struct choice_anchor {
    char *point;
    long visit;
    long instruction_visit;      // since that point, for a choice that acts at an instruction
    struct stack caller, python; // one place each
    char *statement;             // of the Python line
};

// A choice of the tape that took effect.
struct made_choice {
    enum choice_kind kind;
    enum lever lever; // LEVER_NONE if it has none, or one that this Jostle does not know
    long step;
    bool at_instruction;
    char *text; // "is stopped"
    struct thread_stacks at;
    struct choice_anchor *anchor; // or NULL
};

struct thread_at_failure {
    bool failed, holds_gil, is_in_child;
    char *state; // "waits for a mutex that T2 holds"
    struct thread_stacks at;
};

// The block of memory at fault, and what was done to it before.
struct block_history {
    long size, offset; // The offset may be negative, so an unknown one is NO_OFFSET.
    struct thread_stacks *allocated, *freed, *raced;
};
#define NO_OFFSET LONG_MIN

enum turn_end { TURN_END_UNKNOWN, TURN_SWITCH, TURN_BLOCK, TURN_EXIT, TURN_FAILURE };

// A time in which one thread ran.
struct turn {
    long thread, steps;
    enum turn_end end;
    VEC(long) choices; // indexes of those made in it
};

struct story_step {
    struct thread_stacks at; // one frame of each at most
    char *text;
};

enum owner { OWNER_UNKNOWN, OWNER_TARGET, OWNER_CPYTHON, OWNER_LIBRARY };

struct blame {
    char *module;
    enum owner owner;
};

struct needed_levers {
    bool are_known;
    uint32_t levers;
};

// Runs of the tape in new processes. `failed` is 0 for a crash that was seen only under stress.
struct replay_counts {
    long failed, tried;
};

struct binary {
    char *path, *build_id;
};

// How a finding stands against those of earlier nights.
enum status { STATUS_NONE, STATUS_NEW, STATUS_KNOWN, STATUS_SUPPRESSED, STATUS_FIXED, STATUS_COUNT };
// What a search around a known case showed.
enum recheck { RECHECK_NONE, RECHECK_FAILS, RECHECK_SAFE, RECHECK_UNPROVEN };

// The nights on which a kept case came and went.
struct history {
    char *found_by, *cleared_by; // ids of shards
    char *since, *returned;      // dates
    enum recheck verdict;        // when it was cleared
};

struct failure_kind {
    enum kind id;
    char *name; // For KIND_OTHER it says more than the id.
};

// See finding/cause.h.
struct cause {
    char *identity;         // "race between get (slot.c) and set (slot.c)"
    char *teardown;         // the call that closed an object while another thread was using it, or NULL
    struct words symptoms;  // the ways that it was seen to fail
    struct words racers;    // the two halves of a race, or one if they are the same
    struct words rivals;    // the extension's functions that use the same memory with no lock
    struct words functions; // the extension's own that are at fault
};

struct finding {
    struct failure_kind kind;
    char *signature, *message;
    char *rule;      // the judge's rule that makes it only a note, or NULL
    char *statement; // the text of the line that failed
    struct cause cause;
    struct words forms; // other signatures that the cause has shown
    struct needed_levers faults;
    struct blame blame;
    struct replay_counts replays;
    struct replay_counts without_jostle; // of one that needs no lever
    long first_run;
    double first_seconds, replayed_seconds;
    char *strategy;
    enum maybe matches; // whether it is the crash that --match named

    VEC(struct made_choice) choices;
    VEC(struct thread_at_failure) threads;
    struct block_history memory;
    VEC(struct turn) timeline;
    VEC(struct story_step) story;
    char *course; // a hash of the run's scheduling points
    char *output, *script;
    char *python_version; // "3.14.7t"
    VEC(struct binary) binaries;

    // Set once it has been saved.
    struct target target;
    char *saved_in; // the case's folder at that time
    char *tape_hash, *next_tape_hash;
    bool is_harness; // Its case holds a libFuzzer input.
    struct history history;
    enum status status;
    char *reason; // for the status

    // These are no part of case.json.
    char *folder;          // of its case, or NULL
    json_t *stored;        // what it was read from, so that members which this Jostle does not know are kept
    bool needs_many_calls; // It came from the search for leaks. A case keeps this as its target's `leaks`.
};

struct findings {
    struct finding **items;
    size_t count, capacity;
};

// One that says nothing yet.
struct finding *finding_create(void);
// Accepts NULL.
void finding_free(struct finding *finding);
void findings_free(struct findings *findings);
struct finding *finding_copy(const struct finding *finding);
// Takes over what another run of the same case showed, and keeps what only the first sight of it could.
void finding_update(struct finding *finding, const struct finding *newer);
// A copy with only what `jostle run --json` prints, which is small.
struct finding *finding_brief(const struct finding *finding);

struct finding *finding_from_json(const json_t *json);
// Both return a new reference. The second has the members of a brief.
json_t *finding_to_json(const struct finding *finding);
json_t *findings_to_json(const struct findings *findings);

// The caller frees it.
struct stack stack_copy(const struct stack *stack);

// Schemas for records that hold parts of a finding.
extern const struct schema cause_schema, failure_kind_schema, needed_levers_schema, replay_counts_schema,
    status_schema, recheck_schema, history_schema, target_schema;

// NULL for STATUS_NONE.
const char *status_name(enum status status);

// NULL if it does not say.
const struct thread_at_failure *finding_failed_thread(const struct finding *finding);
bool finding_hangs_with_gil(const struct finding *finding);
// NULL if there is none.
struct finding *findings_find(const struct findings *findings, const char *signature);
// From 0 to 1.
double finding_replay_rate(const struct finding *finding);
// Fills in the form that crash_reports_match() compares. The caller frees it.
void finding_to_report(const struct finding *finding, struct crash_report *report);
