// Reverse-mode differentiation of scalars. Each result owns the nodes that it was computed from.
//
// The bug: a node releases its inputs from inside its own release, so freeing a chain takes stack in
// proportion to its length. With -DFIXED, it uses a work list.
#ifndef SPECIMEN_GRAPH_H
#define SPECIMEN_GRAPH_H

struct node;

// Each returns a new reference, or NULL if memory is short. Operands are borrowed.
struct node *node_leaf(double value);
struct node *node_add(struct node *left, struct node *right);
struct node *node_multiply(struct node *left, struct node *right);

// Any thread may retain and release.
struct node *node_retain(struct node *node);
void node_release(struct node *node);

double node_value(const struct node *node);
// Sets the gradient of `result` with respect to each node that it depends on. One thread at a time.
void node_backward(struct node *result);
double node_gradient(const struct node *node);

#endif
