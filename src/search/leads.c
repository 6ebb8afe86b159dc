#include "search/leads.h"

enum { MOST_LEADS = 1 << 16 };

struct base *base_create(const struct plan *plan) {
    struct base *base = xalloc(sizeof *base);
    plan_copy(&base->plan, plan);
    base->uses = 1;
    return base;
}

void base_release(struct base *base) {
    if (!base || --base->uses)
        return;
    plan_free(&base->plan);
    VEC_FREE(&base->events);
    VEC_FREE(&base->conflicts);
    free(base);
}

static int by_cost(const void *first, const void *second) {
    float difference = ((const struct lead *)first)->cost - ((const struct lead *)second)->cost;
    return (difference > 0) - (difference < 0);
}

// A sorted array is a heap too.
static void drop_worse_half(struct arm *arm) {
    qsort(arm->leads.items, arm->leads.count, sizeof(struct lead), by_cost);
    while (arm->leads.count > MOST_LEADS / 2)
        base_release(arm->leads.items[--arm->leads.count].base);
}

void leads_push(struct arm *arm, struct lead lead) {
    if (lead.base)
        lead.base->uses++;
    if (arm->leads.count == MOST_LEADS)
        drop_worse_half(arm);
    VEC_PUSH(&arm->leads, lead);
    struct lead *heap = arm->leads.items;
    size_t at = arm->leads.count - 1;
    for (; at && heap[(at - 1) / 2].cost > lead.cost; at = (at - 1) / 2)
        heap[at] = heap[(at - 1) / 2];
    heap[at] = lead;
}

struct lead leads_pop(struct arm *arm) {
    struct lead *heap = arm->leads.items, best = heap[0], last = heap[--arm->leads.count];
    size_t at = 0;
    for (size_t child; (child = 2 * at + 1) < arm->leads.count; at = child) {
        child += child + 1 < arm->leads.count && heap[child + 1].cost < heap[child].cost;
        if (heap[child].cost >= last.cost)
            break;
        heap[at] = heap[child];
    }
    heap[at] = last;
    return best;
}

void leads_free(struct arm *arm) {
    VEC_EACH (lead, &arm->leads)
        base_release(lead->base);
    VEC_FREE(&arm->leads);
}
