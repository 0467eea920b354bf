#include "engine/language/algorithms/picks.h"

#include "engine/language/values/axes.h"
#include "engine/language/values/primitives.h"

#define MOST_NODES_VISITED 32

struct value pick_along(struct translation *t, struct value x, struct value positions, int64_t axis)
{
    const struct shape *shape = value_shape(x);
    const struct value all = value_positions(t, shape->sizes[axis], axis, shape->rank);
    const struct value is_picked = value_binary(t, OP_EQUAL, all, positions);
    const struct value lowest = value_identity(t, OP_MAXIMUM, value_dtype(x));
    return value_reduce(t, OP_MAXIMUM, value_select(t, is_picked, x, lowest), axis_bit(axis));
}

/* The axes of the scans that the node is made from element by element. */
static uint32_t scanned_axes(const struct node *node, int *visits_left)
{
    if (node->kind == NODE_SCAN)
        return node->axes;
    uint32_t axes = 0;
    for (int i = 0; node_is_elementwise(node) && i < node_arg_count(node) && --*visits_left >= 0;
         i++)
        axes |= scanned_axes(node->args[i], visits_left);
    return axes;
}

struct value pick_or_slice(struct translation *t, struct value x, const struct slice *slices)
{
    if (failed(t))
        return FAILURE;
    const uint32_t scanned = scanned_axes(x.node, &(int){MOST_NODES_VISITED});
    struct slice rest[FW_MAX_RANK];
    memcpy(rest, slices, (size_t)value_shape(x)->rank * sizeof *rest);
    const int axis = __builtin_popcount(scanned) == 1 ? __builtin_ctz(scanned) : -1;
    if (axis >= 0 && slices[axis].count == 1) {
        x = pick_along(t, x, value_of_size(slices[axis].start), axis);
        rest[axis].start = 0;
    }
    return failed(t) ? FAILURE : value_of_node(graph_slice(t->graph, x.node, rest));
}
