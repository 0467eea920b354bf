/* The nodes that place elements by their keys: sorts and tallies. */
#include <assert.h>

#include "engine/graph/intern.h"
#include "engine/graph/tally.h"

static struct node node_along(enum node_kind kind, const struct node *x, int64_t axis)
{
    struct node node = node_on(kind, x);
    node.axes = 1U << axis;
    return node;
}

const struct node *graph_sort_keys(struct graph *graph, const struct node *keys)
{
    if (!keys || shape_count(&keys->type.shape) == 0)
        return keys;
    assert(keys->type.dtype == FW_UINT32 || keys->type.dtype == FW_UINT64);
    const int64_t axis = keys->type.shape.rank - 1;
    const int64_t length = keys->type.shape.sizes[axis];
    for (int64_t run = 1; keys && run < length;) {
        struct node node = node_along(run == 1 ? NODE_SORT : NODE_MERGE, keys, axis);
        node.run = run = run == 1 ? graph->sorted_run : 2 * run;
        keys = graph_intern(graph, node);
    }
    return keys;
}

const struct node *graph_tally(struct graph *graph, enum op fold, const struct node *terms,
                               const struct node *keys, int axis, int64_t count)
{
    if (!terms || !keys)
        return NULL;
    assert(shape_equal(&terms->type.shape, &keys->type.shape));
    struct node node = node_along(NODE_TALLY, terms, axis);
    node.op = fold;
    node.args[1] = keys;
    if (fold == OP_ADD)
        node.type.dtype = FW_INT64;
    const int entries = tally_entries(terms->type.dtype);
    struct shape *shape = &node.type.shape;
    if (shape_check(&(struct shape){2, {count, entries}}, graph->error) != FW_OK)
        return NULL;
    shape->sizes[axis] = count * entries;
    if (shape_check(shape, graph->error) != FW_OK)
        return NULL;
    if (count > 0 && shape_count(&terms->type.shape) > 0)
        return graph_intern(graph, node);
    return graph_broadcast(
        graph, graph_constant(graph, node.type.dtype, (union scalar){0}, ORIGIN_LITERAL), shape);
}
