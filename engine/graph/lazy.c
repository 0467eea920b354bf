/* Moves a gather ahead of the elementwise work that feeds it. */
#include "engine/graph/intern.h"

/* Counts a node once for each way to it, which bounds the work for one gather. */
#define MOST_NODES_VISITED 64

/* A gathered element costs about as much as this many that are read in order. */
#define FEWEST_SKIPPED 4

static const struct node *beneath_views(const struct node *node, int *visits_left)
{
    while (node_is_view(node) && --*visits_left >= 0)
        node = node->args[0];
    return node;
}

/* Whether all that the work reads is an input, or is small. */
static bool stores_little(const struct node *node, int *visits_left)
{
    if (--*visits_left < 0)
        return false;
    if (!node_is_elementwise(node)) {
        const struct node *source = beneath_views(node, visits_left);
        return source->kind == NODE_INPUT ||
               shape_count(&source->type.shape) <= shape_count(&node->type.shape) / FEWEST_SKIPPED;
    }
    for (int i = 0; i < node_arg_count(node); i++)
        if (!stores_little(node->args[i], visits_left))
            return false;
    return true;
}

static const struct node *gather_operands(struct graph *graph, const struct node *node,
                                          const struct gather_axis *axes, const struct shape *shape)
{
    if (!node_is_elementwise(node)) {
        const struct node *source = beneath_views(node, &(int){MOST_NODES_VISITED});
        return source->kind == NODE_CONSTANT ? graph_broadcast(graph, source, shape)
                                             : graph_gather(graph, node, axes);
    }
    struct node moved = *node;
    moved.type.shape = *shape;
    for (int i = 0; i < node_arg_count(node); i++)
        moved.args[i] = gather_operands(graph, node->args[i], axes, shape);
    return graph_intern(graph, moved);
}

static bool reads_a_tensor(const struct node *node)
{
    bool reads = !node_is_elementwise(node) &&
                 beneath_views(node, &(int){MOST_NODES_VISITED})->kind != NODE_CONSTANT;
    for (int i = 0; node_is_elementwise(node) && i < node_arg_count(node); i++)
        reads |= reads_a_tensor(node->args[i]);
    return reads;
}

const struct node *graph_gather_lazily(struct graph *graph, const struct node *x,
                                       const struct gather_axis *axes)
{
    if (graph->error->status != FW_OK)
        return NULL;
    const struct gather_axis *indexed = axes;
    while (!indexed->positions)
        indexed++;
    const struct shape *shape = &indexed->positions->type.shape;

    /* With only constants no gather would be left, and the positions would go unchecked. */
    const bool moves = shape_count(shape) <= shape_count(&x->type.shape) / FEWEST_SKIPPED &&
                       stores_little(x, &(int){MOST_NODES_VISITED}) && reads_a_tensor(x);
    return moves ? gather_operands(graph, x, axes, shape) : graph_gather(graph, x, axes);
}
