#include "audit/table.h"

#include "util/random.h"
#include "util/text.h"

#include <glib.h>
#include <string.h>

static const char *const sharing_names[] = {"none", "read", "changed"};
static const char *const mark_names[] = {"nothing-seen", "racy", "wrong-answer", "crashes"};

const char *sharing_name(enum sharing_kind sharing) {
    return sharing_names[sharing];
}

const char *mark_name(enum mark mark) {
    return mark_names[mark];
}

static size_t index_of(const char *name, const char *const *names, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (text_equals(name, names[i]))
            return i;
    return 0;
}

enum sharing_kind sharing_named(const char *name) {
    return (enum sharing_kind)index_of(name, sharing_names, SHARING_KIND_COUNT);
}

enum mark mark_named(const char *name) {
    return (enum mark)index_of(name, mark_names, MARK_COUNT);
}

enum mark mark_of_kind(enum kind kind) {
    return kind == KIND_WRONG_ANSWER ? MARK_WRONG_ANSWER : kind == KIND_DATA_RACE ? MARK_RACY : MARK_CRASH;
}

struct callable *table_callable(struct table *table, const char *name) {
    if (!table->callables_by_name)
        table->callables_by_name = g_hash_table_new(g_str_hash, g_str_equal);
    struct callable *callable = g_hash_table_lookup(table->callables_by_name, name);
    if (!callable) {
        callable = xalloc(sizeof *callable);
        callable->name = xstrdup(name);
        g_hash_table_insert(table->callables_by_name, callable->name, callable);
        VEC_PUSH(&table->callables, callable);
        callable->is_special = g_regex_match_simple("\\.(__(init|setstate|exit)__|_[^_].*)$", name, 0, 0);
        char *owner = g_strndup(name, strrchr(name, '.') ? (size_t)(strrchr(name, '.') - name) : 0);
        callable->family = *owner ? table_callable(table, owner) : callable;
        g_free(owner);
    }
    return callable;
}

static void *pair_key(const struct callable *one, const struct callable *other, enum sharing_kind sharing) {
    return (void *)hash_pair(hash_word((uintptr_t)one) + hash_word((uintptr_t)other), sharing);
}

struct pair *table_find_pair(const struct table *table, const struct callable *one,
                             const struct callable *other, enum sharing_kind sharing) {
    return table->pairs_by_key ? g_hash_table_lookup(table->pairs_by_key, pair_key(one, other, sharing))
                               : NULL;
}

struct pair *table_pair(struct table *table, struct callable *one, struct callable *other,
                        enum sharing_kind sharing) {
    struct pair *pair = table_find_pair(table, one, other, sharing);
    if (pair)
        return pair;
    if (!table->pairs_by_key)
        table->pairs_by_key = g_hash_table_new(NULL, NULL);
    bool is_in_order = strcmp(one->name, other->name) <= 0;
    pair = xalloc(sizeof *pair);
    *pair = (struct pair){is_in_order ? one : other, is_in_order ? other : one, sharing};
    g_hash_table_insert(table->pairs_by_key, pair_key(one, other, sharing), pair);
    VEC_PUSH(&table->pairs, pair);
    return pair;
}

static int badness_of(const struct verdict_cell *cell) {
    return 2 * (int)cell->mark + cell->is_confirmed;
}

void verdict_worsen(struct verdict_cell *cell, enum mark mark, bool is_confirmed, const char *detail) {
    if (badness_of(&(struct verdict_cell){mark, is_confirmed}) <= badness_of(cell))
        return;
    free(cell->detail);
    *cell = (struct verdict_cell){mark, is_confirmed, cell->schedules, xstrdup(detail)};
}

void pair_worsen(struct pair *pair, enum mark mark, bool is_confirmed, const char *detail) {
    if (mark > MARK_RACY && pair->verdict.mark <= MARK_RACY) {
        pair->first->failed_pairs++;
        pair->second->failed_pairs++;
        pair->first->family->family_failures++;
        pair->second->family->family_failures++;
    }
    verdict_worsen(&pair->verdict, mark, is_confirmed, detail);
    verdict_worsen(&pair->first->verdict, mark, is_confirmed, detail);
    verdict_worsen(&pair->second->verdict, mark, is_confirmed, detail);
}

static void clear(struct verdict_cell *cell) {
    free(cell->detail);
    *cell = (struct verdict_cell){.schedules = cell->schedules};
}

void table_clear_pair(struct table *table, struct pair *pair) {
    struct callable *callables[] = {pair->first, pair->second};
    if (pair->verdict.is_confirmed)
        return;
    for (size_t i = 0; i < COUNT_OF(callables); i++)
        if (!callables[i]->verdict.is_confirmed &&
            text_equals(callables[i]->verdict.detail, pair->verdict.detail))
            clear(&callables[i]->verdict);
    clear(&pair->verdict);
    VEC_EACH (each, &table->pairs) {
        const struct verdict_cell *cell = &(*each)->verdict;
        for (size_t i = 0; i < COUNT_OF(callables); i++)
            if ((*each)->first == callables[i] || (*each)->second == callables[i])
                verdict_worsen(&callables[i]->verdict, cell->mark, cell->is_confirmed, cell->detail);
    }
}

static int by_callable(const void *first, const void *second) {
    const struct callable *one = *(struct callable *const *)first, *other = *(struct callable *const *)second;
    int order = (int)other->verdict.mark - (int)one->verdict.mark;
    order = order ? order : other->was_called - one->was_called;
    return order ? order : strcmp(one->name, other->name);
}

static int by_pair(const void *first, const void *second) {
    const struct pair *one = *(struct pair *const *)first, *other = *(struct pair *const *)second;
    int order = (int)other->verdict.mark - (int)one->verdict.mark;
    order = order ? order : (int)one->sharing - (int)other->sharing;
    order = order ? order : other->verdict.is_confirmed - one->verdict.is_confirmed;
    order = order ? order : strcmp(one->first->name, other->first->name);
    return order ? order : strcmp(one->second->name, other->second->name);
}

// An audit is about threads, so within a kind of sharing the races come first.
static int by_finding(const void *first, const void *second) {
    const struct audit_finding *one = first, *other = second;
    int order = (int)one->sharing - (int)other->sharing;
    order = order ? order
                  : (int)(other->finding->faults.levers & LEVER_BIT(LEVER_SCHEDULE)) -
                        (int)(one->finding->faults.levers & LEVER_BIT(LEVER_SCHEDULE));
    return order ? order
                 : (one->finding->first_run > other->finding->first_run) -
                       (one->finding->first_run < other->finding->first_run);
}

void table_sort(struct table *table) {
    if (table->callables.count)
        qsort((void *)table->callables.items, table->callables.count, sizeof *table->callables.items,
              by_callable);
    if (table->pairs.count)
        qsort((void *)table->pairs.items, table->pairs.count, sizeof *table->pairs.items, by_pair);
    if (table->findings.count)
        qsort(table->findings.items, table->findings.count, sizeof *table->findings.items, by_finding);
}

struct table_counts table_count(const struct table *table) {
    struct table_counts counts = {.pairs = (long)table->pairs.count};
    VEC_EACH (each, &table->callables) {
        bool counts_it = (*each)->is_native && (*each)->is_listed;
        counts.native += counts_it;
        counts.called += counts_it && (*each)->was_called;
        counts.only_raised += counts_it && !(*each)->was_called && (*each)->has_raised;
    }
    VEC_EACH (each, &table->pairs) {
        const struct verdict_cell *verdict = &(*each)->verdict;
        counts.schedules += verdict->schedules;
        counts.marked_pairs[verdict->mark]++;
        counts.unconfirmed_pairs += verdict->mark > MARK_RACY && !verdict->is_confirmed;
    }
    return counts;
}

void audit_finding_free(struct audit_finding *finding) {
    finding_free(finding->finding);
    words_free(&finding->calls);
    free(finding->code);
}

void table_free(struct table *table) {
    VEC_EACH (each, &table->callables) {
        free((*each)->name);
        free((*each)->why_not_called);
        free((*each)->verdict.detail);
        free(*each);
    }
    VEC_EACH (each, &table->pairs) {
        free((*each)->verdict.detail);
        free(*each);
    }
    VEC_EACH (each, &table->findings)
        audit_finding_free(each);
    g_clear_pointer(&table->callables_by_name, g_hash_table_destroy);
    g_clear_pointer(&table->pairs_by_key, g_hash_table_destroy);
    VEC_FREE(&table->callables);
    VEC_FREE(&table->pairs);
    VEC_FREE(&table->findings);
}
