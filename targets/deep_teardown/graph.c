#include "graph.h"

#include <stdatomic.h>
#include <stdbool.h>
#include <stdlib.h>

struct edge {
    struct node *input;
    double derivative;
};

struct node {
    atomic_size_t references;
    double value, gradient;
    size_t pending_users; // During a backward pass, the users that have yet to add to the gradient.
    struct node *next;    // In a work list.
    size_t edge_count;
    struct edge edges[];
};

static struct node *node_create(double value, const struct edge *edges, size_t edge_count) {
    struct node *node = malloc(sizeof *node + edge_count * sizeof *edges);
    if (!node)
        return NULL;
    *node = (struct node){.references = 1, .value = value, .edge_count = edge_count};
    for (size_t i = 0; i < edge_count; i++)
        node->edges[i] = (struct edge){node_retain(edges[i].input), edges[i].derivative};
    return node;
}

struct node *node_leaf(double value) {
    return node_create(value, NULL, 0);
}

struct node *node_add(struct node *left, struct node *right) {
    return node_create(left->value + right->value, (struct edge[]){{left, 1}, {right, 1}}, 2);
}

struct node *node_multiply(struct node *left, struct node *right) {
    struct edge edges[] = {{left, right->value}, {right, left->value}};
    return node_create(left->value * right->value, edges, 2);
}

struct node *node_retain(struct node *node) {
    atomic_fetch_add_explicit(&node->references, 1, memory_order_relaxed);
    return node;
}

static bool drop_last_reference(struct node *node) {
    return atomic_fetch_sub_explicit(&node->references, 1, memory_order_acq_rel) == 1;
}

static void push(struct node **list, struct node *node) {
    node->next = *list;
    *list = node;
}

static struct node *pop(struct node **list) {
    struct node *node = *list;
    if (node)
        *list = node->next;
    return node;
}

void node_release(struct node *node) {
    if (!drop_last_reference(node))
        return;
#ifdef FIXED
    for (struct node *dead = NULL; node; node = pop(&dead)) {
        for (size_t i = 0; i < node->edge_count; i++)
            if (drop_last_reference(node->edges[i].input))
                push(&dead, node->edges[i].input);
        free(node);
    }
#else
    for (size_t i = 0; i < node->edge_count; i++)
        node_release(node->edges[i].input);
    free(node);
#endif
}

double node_value(const struct node *node) {
    return node->value;
}

static void count_users(struct node *result) {
    for (struct node *work = NULL, *node = result; node; node = pop(&work)) {
        node->gradient = 0;
        for (size_t i = 0; i < node->edge_count; i++)
            if (node->edges[i].input->pending_users++ == 0)
                push(&work, node->edges[i].input);
    }
}

void node_backward(struct node *result) {
    count_users(result);
    result->gradient = 1;
    for (struct node *work = NULL, *node = result; node; node = pop(&work)) {
        for (size_t i = 0; i < node->edge_count; i++) {
            struct node *input = node->edges[i].input;
            input->gradient += node->gradient * node->edges[i].derivative;
            if (--input->pending_users == 0)
                push(&work, input);
        }
    }
}

double node_gradient(const struct node *node) {
    return node->gradient;
}
