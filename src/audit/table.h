// An audit's verdicts: for each callable, and for each pair of them that was raced. A table owns all of it.
#pragma once

#include "finding/finding.h"

// What two calls had in common. In the order in which maintainers want to hear of a bug.
enum sharing_kind { SHARING_NONE, SHARING_READ, SHARING_CHANGED, SHARING_KIND_COUNT };

// From best to worst.
enum mark { MARK_NOTHING, MARK_RACY, MARK_WRONG_ANSWER, MARK_CRASH, MARK_COUNT };

struct verdict_cell {
    enum mark mark;
    bool is_confirmed; // A case replays it.
    long schedules;
    char *detail; // a signature, or the two accesses of a race
};

struct callable {
    char *name;
    bool is_native;
    bool is_listed;  // Otherwise it is absent, or another package's.
    bool is_absent;  // It has proved not to exist, as the setter of a read-only attribute.
    bool was_called; // and it returned
    bool has_raised; // from its own code, and not for the types of its arguments
    bool takes_address;
    bool is_special;      // It is private, or initializes an object again. Its races matter less.
    char *why_not_called; // or NULL
    struct verdict_cell verdict;
    long findings, uses;
    long failed_pairs;
    struct callable *family; // its type or its module, which may be itself
    long family_schedules, family_failures, family_findings;
};

struct pair {
    struct callable *first, *second; // in the order of their names
    enum sharing_kind sharing;
    struct verdict_cell verdict;
};

struct audit_finding {
    struct finding *finding; // a brief
    struct words calls;
    enum sharing_kind sharing;
    char *code; // the script without its definitions
};

struct table {
    VEC(struct callable *) callables;
    VEC(struct pair *) pairs;
    VEC(struct audit_finding) findings;
    struct _GHashTable *callables_by_name, *pairs_by_key;
};

struct table_counts {
    long native, called, only_raised; // callables
    long pairs, schedules;
    long marked_pairs[MARK_COUNT], unconfirmed_pairs;
};

// These two make what they do not find.
struct callable *table_callable(struct table *table, const char *name);
struct pair *table_pair(struct table *table, struct callable *one, struct callable *other,
                        enum sharing_kind sharing);
// NULL if they were never raced.
struct pair *table_find_pair(const struct table *table, const struct callable *one,
                             const struct callable *other, enum sharing_kind sharing);
// Keeps the worse of the cell's mark and this one.
void verdict_worsen(struct verdict_cell *cell, enum mark mark, bool is_confirmed, const char *detail);
void pair_worsen(struct pair *pair, enum mark mark, bool is_confirmed, const char *detail);
// Takes back an unconfirmed mark, also from the callables that have theirs from this pair.
void table_clear_pair(struct table *table, struct pair *pair);
// Puts the worst first, and findings in the order of their sharing.
void table_sort(struct table *table);
struct table_counts table_count(const struct table *table);
void audit_finding_free(struct audit_finding *finding);
void table_free(struct table *table);

// The names in JSON. An unknown one reads as the first.
const char *sharing_name(enum sharing_kind sharing);
enum sharing_kind sharing_named(const char *name);
const char *mark_name(enum mark mark);
enum mark mark_named(const char *name);
enum mark mark_of_kind(enum kind kind);
