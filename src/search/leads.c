#include "search/leads.h"

struct base *base_create(const struct plan *plan) {
    struct base *base = xalloc(sizeof *base);
    plan_copy(&base->plan, plan);
    base->uses = 1;
    return base;
}

void base_forget_run(struct base *base) {
    VEC_FREE(&base->events);
    VEC_FREE(&base->pauses);
    VEC_FREE(&base->conflicts);
    VEC_FREE(&base->sharings);
}

void base_release(struct base *base) {
    if (!base || --base->uses)
        return;
    plan_free(&base->plan);
    base_forget_run(base);
    free(base->trace);
    free(base);
}

static void count_lead(struct searcher *searcher, const struct lead *lead, size_t change) {
    searcher->new_leads += lead->is_repeat ? 0 : change;
    searcher->aimed_leads += lead->is_repeat || !lead->is_aimed ? 0 : change;
}

static int by_cost(const void *first, const void *second) {
    float difference = ((const struct lead *)first)->cost - ((const struct lead *)second)->cost;
    return (difference > 0) - (difference < 0);
}

// A sorted array is a heap too.
static void drop_worse_half(struct searcher *searcher) {
    qsort(searcher->leads.items, searcher->leads.count, sizeof(struct lead), by_cost);
    while (searcher->leads.count > MAX_LEADS / 2) {
        const struct lead *dropped = &searcher->leads.items[--searcher->leads.count];
        count_lead(searcher, dropped, (size_t)-1);
        base_release(dropped->base);
    }
}

size_t leads_push(struct searcher *searcher, struct lead lead) {
    if (lead.base)
        lead.base->uses++;
    bool is_full = searcher->leads.count == MAX_LEADS;
    if (is_full)
        drop_worse_half(searcher);
    VEC_PUSH(&searcher->leads, lead);
    count_lead(searcher, &lead, 1);
    struct lead *heap = searcher->leads.items;
    size_t at = searcher->leads.count - 1;
    for (; at && heap[(at - 1) / 2].cost > lead.cost; at = (at - 1) / 2)
        heap[at] = heap[(at - 1) / 2];
    heap[at] = lead;
    return is_full ? MAX_LEADS / 2 : 0;
}

struct lead leads_pop(struct searcher *searcher) {
    struct lead *heap = searcher->leads.items, best = heap[0], last = heap[--searcher->leads.count];
    size_t at = 0;
    for (size_t child; (child = 2 * at + 1) < searcher->leads.count; at = child) {
        child += child + 1 < searcher->leads.count && heap[child + 1].cost < heap[child].cost;
        if (heap[child].cost >= last.cost)
            break;
        heap[at] = heap[child];
    }
    heap[at] = last;
    count_lead(searcher, &best, (size_t)-1);
    return best;
}

void leads_free(struct searcher *searcher) {
    VEC_EACH (lead, &searcher->leads)
        base_release(lead->base);
    VEC_FREE(&searcher->leads);
}
